package scenario

import (
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/describe/condition"
)

// Decode reads a YAML file strictly into the struct that into points to, by its `yaml` tags, and
// gives each mistake its file, line and column. A lone value serves as a list of one. Durations,
// matrices, expectations and an embedded Override are spelled as in a scenario file. A value with a
// method `Check() error` is checked once it is read.
func Decode(filename string, text []byte, into any) error {
	root, err := readYAML(filename, text)
	if err != nil {
		return err
	}
	target := reflect.ValueOf(into).Elem()
	if target.Kind() == reflect.Struct && keysOf(target)["format"] == nil {
		root.entries = slices.DeleteFunc(root.entries, func(e entry) bool { return e.word() == "format" })
	}
	return decode(root, into)
}

// keys says how to read the value of each key that a mapping may have.
type keys map[string]func(*node) error

func (k keys) names() []string { return slices.Sorted(maps.Keys(k)) }

func (k keys) read(n *node) error {
	entries, err := n.asEntries()
	if err != nil {
		return err
	}
	lines := map[string]int{}
	for _, e := range entries {
		read, known := k[e.word()]
		if !known {
			return e.key.errorf("unknown key `%s`%s", e.key.text, hint(e.word(), k.names()))
		}
		if line, twice := lines[e.word()]; twice {
			return duplicateKey(e.key, line)
		}
		lines[e.word()] = e.key.line
		if err := read(e.value); err != nil {
			return err
		}
	}
	return nil
}

func keysOf(target reflect.Value) keys {
	k := keys{}
	for field, value := range target.Fields() {
		if override, embedded := value.Addr().Interface().(*Override); embedded {
			maps.Copy(k, override.keys())
		} else {
			k[cmp.Or(field.Tag.Get("yaml"), strings.ToLower(field.Name))] = to(value.Addr().Interface())
		}
	}
	return k
}

// to reads a key's value into what target points to.
func to(target any) func(*node) error {
	return func(n *node) error { return decode(n, target) }
}

// with reads a key's value by a function of its own.
func with[T any](target *T, read func(*node) (T, error)) func(*node) error {
	return func(n *node) (err error) {
		*target, err = read(n)
		return err
	}
}

func decode(n *node, target any) error {
	var err error
	switch target := target.(type) {
	case *time.Duration:
		*target, err = readDuration(n)
	case *condition.Matrix:
		*target, err = reader{}.matrix(n)
	case *[]Expectation:
		*target, err = reader{}.expectations(n)
	default:
		if fromText, ok := target.(encoding.TextUnmarshaler); ok && n.kind == scalar {
			err = n.wrap(fromText.UnmarshalText([]byte(n.text)))
		} else {
			err = decodeByKind(n, reflect.ValueOf(target).Elem())
		}
	}
	if checked, ok := target.(interface{ Check() error }); ok && err == nil {
		return n.wrap(checked.Check())
	}
	return err
}

func decodeByKind(n *node, target reflect.Value) error {
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return decode(n, target.Interface())
	case reflect.Struct:
		return keysOf(target).read(n)
	case reflect.Slice:
		target.SetZero()
		for _, item := range n.asList() {
			value := reflect.New(target.Type().Elem())
			if err := decode(item, value.Interface()); err != nil {
				return err
			}
			target.Set(reflect.Append(target, value.Elem()))
		}
		return nil
	case reflect.Map:
		entries, err := n.asEntries()
		if len(entries) > 0 {
			target.Set(reflect.MakeMap(target.Type()))
		}
		for _, e := range entries {
			value := reflect.New(target.Type().Elem())
			if err := decode(e.value, value.Interface()); err != nil {
				return err
			}
			target.SetMapIndex(reflect.ValueOf(e.key.text).Convert(target.Type().Key()), value.Elem())
		}
		return err
	default:
		return decodeScalar(n, target)
	}
}

func decodeScalar(n *node, target reflect.Value) error {
	switch {
	case target.Kind() == reflect.String:
		text, err := n.asText()
		target.SetString(text)
		return err
	case target.Kind() == reflect.Bool:
		switch strings.ToLower(n.text) {
		case "true", "yes", "on":
			target.SetBool(true)
		case "false", "no", "off":
			target.SetBool(false)
		default:
			return n.mismatch("true or false")
		}
	case target.CanInt():
		number, err := strconv.ParseInt(n.text, 10, target.Type().Bits())
		if err != nil {
			return n.mismatch("a whole number")
		}
		target.SetInt(number)
	case target.CanUint():
		number, err := strconv.ParseUint(n.text, 10, target.Type().Bits())
		if err != nil {
			return n.mismatch("a whole number, 0 or more")
		}
		target.SetUint(number)
	case target.CanFloat():
		number, err := strconv.ParseFloat(n.text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return n.mismatch("a number")
		}
		target.SetFloat(number)
	default:
		return fmt.Errorf("cannot read YAML into a %s", target.Type())
	}
	return nil
}

func readDuration(n *node) (time.Duration, error) {
	if number, err := strconv.ParseFloat(n.text, 64); err == nil && number > 0 {
		return 0, n.errorf("`%s: %s` needs a unit, such as %[2]ss or %[2]sms", n.name, n.text)
	}
	duration, err := time.ParseDuration(strings.ReplaceAll(n.text, " ", ""))
	if err != nil || duration <= 0 {
		return 0, n.mismatch("a duration above zero, such as 50ms, 5s or 2m")
	}
	return duration, nil
}
