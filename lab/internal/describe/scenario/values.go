package scenario

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
)

const maxNameLength = 100

var (
	// Names become parts of ids, directories and JSON keys.
	fitName   = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN._+-]*$`)
	unfitPart = regexp.MustCompile(`[^\pL\pN._+-]+`)
	sizeText  = regexp.MustCompile(`^\d+(\.\d+)? ?[A-Za-z]+$`)
)

var (
	readName         = checked(checkName)
	readVariableName = checked(condition.CheckVariable)
)

// checked reads text that check accepts.
func checked(check func(string) error) func(*node) string {
	return func(n *node) string {
		n.check(check(n.asText()))
		return n.text
	}
}

func checkName(name string) error {
	if !fitName.MatchString(name) || len(name) > maxNameLength {
		return fmt.Errorf("%q cannot be a name: use up to %d letters, digits and . _ + -, and start with a letter or digit", name, maxNameLength)
	}
	return nil
}

// checkTitle is for the name of a scenario, which no flag takes, and so may have spaces between its words.
func checkTitle(name string) error {
	if name != strings.TrimSpace(name) || checkName(strings.ReplaceAll(name, " ", "_")) != nil {
		return fmt.Errorf("%q cannot be a name: use up to %d letters, digits, spaces and . _ + -, and start with a letter or digit", name, maxNameLength)
	}
	return nil
}

// Name is a name in another kind of file, which Decode checks as it does a scenario's.
type Name string

// Check refuses what cannot be part of an id.
func (n Name) Check() error { return checkTitle(string(n)) }

func readPattern(n *node) string {
	_, err := regexp.Compile(n.asText())
	n.check(err)
	return n.text
}

func readFilled(n *node) string {
	if n.asText() == "" {
		n.failf("`%s` is empty", n.name)
	}
	return n.text
}

func readCount(n *node) int {
	count, err := strconv.Atoi(n.text)
	n.require(err == nil && count >= 1, "a whole number, 1 or more")
	return count
}

func readProcesses(n *node) int64 {
	count := readCount(n)
	if count < wire.LeastProcesses {
		n.failf("`processes` must be %d or more, since the agent's threads count", wire.LeastProcesses)
	}
	return int64(count)
}

func readSize(n *node) int64 {
	size, err := units.RAMInBytes(n.text)
	n.require(err == nil && size > 0 && sizeText.MatchString(n.text), "a size with its unit, such as 512MiB or 2GiB")
	return size
}

func readDuration(n *node) time.Duration {
	if number, err := strconv.ParseFloat(n.text, 64); err == nil && number > 0 {
		n.failf("`%s: %s` needs a unit, such as %[2]ss or %[2]sms", n.name, n.text)
	}
	duration, err := time.ParseDuration(strings.ReplaceAll(n.text, " ", ""))
	n.require(err == nil && duration > 0, "a duration above zero, such as 50ms, 5s or 2m")
	return duration
}

// each reads a list, or a lone value, item by item.
func each[T any](read func(*node) T) func(*node) []T {
	return func(n *node) (values []T) {
		for _, item := range n.asList() {
			values = append(values, read(item))
		}
		return values
	}
}

// pairs reads a mapping whose keys the user chooses.
func pairs(readKey, readValue func(*node) string) func(*node) map[string]string {
	return func(n *node) map[string]string {
		if len(n.asEntries()) == 0 {
			return nil
		}
		values := map[string]string{}
		for _, e := range n.entries {
			values[readKey(e.key)] = readValue(e.value)
		}
		return values
	}
}

func checkEnvKey(key string) error {
	if key == "" || strings.ContainsAny(key, "= \t\n\x00") {
		return fmt.Errorf("%q is not a variable's name", key)
	}
	return nil
}

// readEnv takes a mapping, or KEY=VALUE as the flag does.
func readEnv(n *node) map[string]string {
	if n.kind == mapping || len(n.asList()) == 0 {
		return pairs(checked(checkEnvKey), (*node).asText)(n)
	}
	env := map[string]string{}
	for _, item := range n.asList() {
		key, value, ok := strings.Cut(item.text, "=")
		if !ok {
			item.failf("%s; `private_env` passes on the host's value", item.mismatch("KEY=VALUE"))
		}
		if _, twice := env[key]; twice {
			item.failf("%s is set twice", key)
		}
		item.check(checkEnvKey(key))
		env[key] = value
	}
	return env
}

func readPrivateVariable(n *node) string {
	n.require(n.kind == scalar, "KEY or KEY=VALUE")
	key, _, _ := strings.Cut(n.text, "=")
	n.check(checkEnvKey(key))
	return n.text
}
