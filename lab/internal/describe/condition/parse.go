package condition

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
)

const (
	none     = "none"
	minQuota = 0.01 // the least that Docker accepts
	maxCount = 1024
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	decimal      = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`)
)

// CheckVariable refuses what cannot be an environment variable's name.
func CheckVariable(key string) error {
	if !variableName.MatchString(key) {
		return fault.Inputf("%q is not a variable's name: use letters, digits and _", key)
	}
	return nil
}

// Parse checks one value of an axis and gives its canonical spelling.
func Parse(axis Axis, text string) (string, error) {
	if key, ok := axis.Key(); ok {
		if strings.ContainsRune(text, 0) {
			return "", fault.Inputf("the value of %s has a NUL character", key)
		}
		return text, CheckVariable(key)
	}
	text = strings.TrimSpace(text)
	if text == "" {
		return "", fault.Inputf("%s has an empty value", axis)
	}
	if strings.EqualFold(text, Plain(axis)) {
		return Plain(axis), nil
	}
	if axis == Hold && awaitsVariables(text) {
		return text, nil // Expand fills it in, and checks it then
	}
	switch axis {
	case Image:
		if strings.ContainsFunc(text, unicode.IsSpace) {
			return "", fault.Inputf("image %q has a space in its name", text)
		}
		return text, nil
	case Tmux, Shim:
		if IsPath(axis, text) {
			return cleanPath(axis, text), nil
		}
		if axis == Tmux {
			return parseTmux(text)
		}
		return text, nil
	case CPUs:
		return parseQuota(text)
	case Cores, GOMAXPROCS:
		return parseCount(axis, text, 1, ", or "+Plain(axis))
	case Load:
		return parseLoad(text)
	case Test:
		names, err := splitTests(text)
		return TestList(names...), err
	case Pin:
		return parsePins(text)
	case Hold:
		holds, err := wire.ParseHolds(text)
		if err != nil {
			return "", fault.Inputf("%w", err)
		}
		if len(holds) == 0 {
			return none, nil
		}
		return wire.FormatHolds(holds), nil
	}
	return "", fault.Inputf("unknown axis %q", axis)
}

func parseQuota(text string) (string, error) {
	quota, err := strconv.ParseFloat(text, 64)
	if err != nil || !decimal.MatchString(text) || quota < minQuota || quota > maxCount {
		return "", fault.Inputf("cpus %q: want a number from %g to %d, such as 0.5, or none", text, minQuota, maxCount)
	}
	// A quota is a whole number of microseconds in a period of 100 ms.
	return strconv.FormatFloat(math.Round(quota*1e5)/1e5, 'f', -1, 64), nil
}

func parseLoad(text string) (string, error) {
	number, each := strings.CutSuffix(strings.ToLower(text), perCore)
	count, err := parseCount(Load, number, 0, ", or one for each core, such as 2x")
	if err == nil && each && count != "0" {
		count += perCore
	}
	return count, err
}

func parseCount(axis Axis, text string, least int, orPlain string) (string, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > maxCount {
		return "", fault.Inputf("%s %q: want a whole number from %d to %d%s", axis, text, least, maxCount, orPlain)
	}
	return strconv.Itoa(n), nil
}

// ParseVary reads KEY=a,b.
func ParseVary(text string) (Axis, []string, error) {
	key, list, ok := strings.Cut(text, "=")
	if !ok {
		return "", nil, fault.Inputf("vary %q: want KEY=a,b", text)
	}
	return Variable(key), strings.Split(list, ","), CheckVariable(key)
}

// IsVariableName says whether an environment variable may have this name.
func IsVariableName(name string) bool { return variableName.MatchString(name) }
