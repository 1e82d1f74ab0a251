package scenario

import (
	"cmp"
	"encoding"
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
	return readYAML(filename, text, func(root *node) {
		root.entries = slices.DeleteFunc(root.entries, func(e entry) bool { return e.word() == "format" })
		decode(root, into)
	})
}

// keys says how to read the value of each key that a mapping may have.
type keys map[string]func(*node)

func (k keys) names() []string { return slices.Sorted(maps.Keys(k)) }

// and adds more keys, or other ways to read the same ones.
func (k keys) and(more keys) keys {
	maps.Copy(k, more)
	return k
}

func (k keys) read(n *node) {
	seen := keyLines{}
	for _, e := range n.asEntries() {
		if k[e.word()] == nil {
			e.key.failf("unknown key `%s`%s", e.key.text, hint(e.word(), k.names()))
		}
		seen.add(e.word(), e.key)
		k[e.word()](e.value)
	}
}

// keyOf gives a field's tag, or else its name in lower case. A field with the tag "-" has no key.
func keyOf(field reflect.StructField) (key string, has bool) {
	key = cmp.Or(field.Tag.Get("yaml"), strings.ToLower(field.Name))
	return key, key != "-" && field.IsExported()
}

// keysOf reads each field of the struct that target points to by its type.
func keysOf(target any) keys {
	k := keys{}
	for field, value := range reflect.ValueOf(target).Elem().Fields() {
		key, has := keyOf(field)
		if !has {
			continue
		}
		if override, embedded := reflect.TypeAssert[*Override](value.Addr()); embedded {
			k.and(override.keys())
		} else {
			k[key] = to(value.Addr().Interface())
		}
	}
	return k
}

// to reads a key's value into what target points to.
func to(target any) func(*node) { return func(n *node) { decode(n, target) } }

// with reads a key's value by a function of its own.
func with[T any](target *T, read func(*node) T) func(*node) {
	return func(n *node) { *target = read(n) }
}

func read[T any](n *node) (value T) {
	decode(n, &value)
	return value
}

func decode(n *node, target any) {
	switch target := target.(type) {
	case *time.Duration:
		*target = readDuration(n)
	case *condition.Matrix:
		*target = reader{}.matrix(n)
	case *[]Expectation:
		*target = reader{}.expectations(n)
	default:
		if fromText, ok := target.(encoding.TextUnmarshaler); ok && n.kind == scalar {
			n.check(fromText.UnmarshalText([]byte(n.text)))
		} else {
			decodeByKind(n, reflect.ValueOf(target).Elem())
		}
	}
	if checked, ok := target.(interface{ Check() error }); ok {
		n.check(checked.Check())
	}
}

func decodeByKind(n *node, target reflect.Value) {
	element := func(n *node) reflect.Value {
		value := reflect.New(target.Type().Elem())
		decode(n, value.Interface())
		return value.Elem()
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(element(n).Addr())
	case reflect.Struct:
		keysOf(target.Addr().Interface()).read(n)
	case reflect.Slice:
		target.SetZero()
		for _, item := range n.asList() {
			target.Set(reflect.Append(target, element(item)))
		}
	case reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, e := range n.asEntries() {
			target.SetMapIndex(reflect.ValueOf(e.key.text), element(e.value))
		}
	case reflect.String:
		target.SetString(n.asText())
	case reflect.Bool:
		word := strings.ToLower(n.text)
		target.SetBool(word == "true" || word == "yes" || word == "on")
		n.require(target.Bool() || word == "false" || word == "no" || word == "off", "true or false")
	case reflect.Float64:
		number, err := strconv.ParseFloat(n.text, 64)
		n.require(err == nil && !math.IsNaN(number) && !math.IsInf(number, 0), "a number")
		target.SetFloat(number)
	default:
		number, err := strconv.ParseInt(n.text, 10, target.Type().Bits())
		n.require(err == nil, "a whole number")
		target.SetInt(number)
	}
}
