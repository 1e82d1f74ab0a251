package scenario

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/docker/go-units"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
)

const maxNameLength = 100

var (
	// Names become parts of ids, directories and JSON keys.
	fitName   = regexp.MustCompile(`^[\pL\pN_][\pL\pN._+-]*$`)
	unfitPart = regexp.MustCompile(`[^\pL\pN._+-]+`)
	sizeText  = regexp.MustCompile(`^\d+(\.\d+)? ?[A-Za-z]+$`)
)

// checked reads text that check accepts.
func checked(check func(string) error) func(*node) (string, error) {
	return func(n *node) (string, error) {
		text, err := n.asText()
		if err != nil {
			return "", err
		}
		return text, n.wrap(check(text))
	}
}

func checkName(name string) error {
	if !fitName.MatchString(name) || len(name) > maxNameLength {
		return fmt.Errorf("%q cannot be a name: use up to %d letters, digits and . _ + -, and start with a letter or digit", name, maxNameLength)
	}
	return nil
}

// Name is a name in another kind of file, which Decode checks as it does a scenario's.
type Name string

// Check refuses what cannot be part of an id.
func (n Name) Check() error { return checkName(string(n)) }

func readName(n *node) (string, error) { return checked(checkName)(n) }

func readVariableName(n *node) (string, error) { return checked(condition.CheckVariable)(n) }

func readPattern(n *node) (string, error) {
	return checked(func(text string) error {
		_, err := regexp.Compile(text)
		return err
	})(n)
}

func readFilled(n *node) (string, error) {
	return checked(func(text string) error {
		if text == "" {
			return fmt.Errorf("`%s` is empty", n.name)
		}
		return nil
	})(n)
}

func readCount[T int | int64](n *node) (T, error) {
	var count T
	if err := decode(n, &count); err != nil || count < 1 {
		return 0, n.mismatch("a whole number, 1 or more")
	}
	return count, nil
}

func readProcesses(n *node) (int64, error) {
	count, err := readCount[int64](n)
	if err == nil && count < wire.LeastProcesses {
		return 0, n.errorf("`processes` must be %d or more, since the agent's threads count", wire.LeastProcesses)
	}
	return count, err
}

func readSize(n *node) (int64, error) {
	size, err := units.RAMInBytes(n.text)
	if err != nil || size <= 0 || !sizeText.MatchString(n.text) {
		return 0, n.mismatch("a size with its unit, such as 512MiB or 2GiB")
	}
	return size, nil
}

// each reads a list, or a lone value, item by item.
func each[T any](read func(*node) (T, error)) func(*node) ([]T, error) {
	return func(n *node) ([]T, error) {
		var values []T
		for _, item := range n.asList() {
			value, err := read(item)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
		return values, nil
	}
}

// optional reads a value that must be told from one that was not given.
func optional[T any](read func(*node) (T, error)) func(*node) (*T, error) {
	return func(n *node) (*T, error) {
		value, err := read(n)
		return &value, err
	}
}

// pairs reads a mapping whose keys the user chooses.
func pairs(readKey, readValue func(*node) (string, error)) func(*node) (map[string]string, error) {
	return func(n *node) (map[string]string, error) {
		entries, err := n.asEntries()
		if err != nil || len(entries) == 0 {
			return nil, err
		}
		values := map[string]string{}
		for _, e := range entries {
			key, err := readKey(e.key)
			if err != nil {
				return nil, err
			}
			if values[key], err = readValue(e.value); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
}

func checkEnvKey(key string) error {
	if key == "" || strings.ContainsAny(key, "= \t\n\x00") {
		return fmt.Errorf("%q is not a variable's name", key)
	}
	return nil
}

// readEnv takes a mapping, or KEY=VALUE as the flag does.
func readEnv(n *node) (map[string]string, error) {
	if n.kind == mapping || len(n.asList()) == 0 {
		return pairs(checked(checkEnvKey), (*node).asText)(n)
	}
	env := map[string]string{}
	for _, item := range n.asList() {
		key, value, ok := strings.Cut(item.text, "=")
		if !ok {
			return nil, fmt.Errorf("%w; `private_env` passes on the host's value", item.mismatch("KEY=VALUE"))
		}
		if _, twice := env[key]; twice {
			return nil, item.errorf("%s is set twice", key)
		}
		if err := checkEnvKey(key); err != nil {
			return nil, item.wrap(err)
		}
		env[key] = value
	}
	return env, nil
}

func readPrivateVariable(n *node) (string, error) {
	if n.kind != scalar {
		return "", n.mismatch("KEY or KEY=VALUE")
	}
	key, _, _ := strings.Cut(n.text, "=")
	return n.text, n.wrap(checkEnvKey(key))
}
