package gotest

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/fault"
)

// The flags of go help build, go help test and go help testflag, by who takes them.
var (
	buildSwitches = strings.Fields("a asan buildvcs cover linkshared modcacherw msan race trimpath work x")
	buildOptions  = strings.Fields("asmflags buildmode compiler covermode coverpkg gccgoflags gcflags installsuffix ldflags mod modfile overlay p pgo pkgdir tags toolexec vet")
	testSwitches  = strings.Fields("artifacts benchmem failfast fullpath short v")
	testOptions   = strings.Fields("bench benchtime blockprofile blockprofilerate count coverprofile cpu cpuprofile memprofile memprofilerate mutexprofile mutexprofilefraction outputdir parallel run shuffle skip timeout trace")

	refusedFlags = map[string]string{
		"c":    "it would run no test",
		"n":    "it would run no test",
		"list": "it would run no test",
		"o":    "racelab keeps the test binary itself",
		"exec": "racelab starts the test binary itself",
		"fuzz": "fuzzing does not repeat; use -run to repeat the seed corpus",
	}
)

// IsCommand tells whether a command is go test.
func IsCommand(args []string) bool {
	if len(args) < 2 || filepath.Base(args[0]) != "go" {
		return false
	}
	_, rest := cutChdir(args[1:])
	return len(rest) > 0 && rest[0] == "test"
}

// goTest is a go test command, taken apart.
type goTest struct {
	program  string
	chdir    string
	packages []string
	build    map[string]string // by name; the last one given counts, as with go
	repeated []string          // build flags that add up
	test     map[string]string
	rest     []string // for the test binary, as given
}

func cutChdir(args []string) (dir string, rest []string) {
	if len(args) > 0 {
		name, value, hasValue := splitFlag(args[0])
		if name == "C" && hasValue {
			return value, args[1:]
		} else if name == "C" && len(args) > 1 {
			return args[1], args[2:]
		}
	}
	return "", args
}

// splitFlag gives no name for a word that is not a flag.
func splitFlag(word string) (name, value string, hasValue bool) {
	if !strings.HasPrefix(word, "-") {
		return "", "", false
	}
	return strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
}

// parseGoTest follows go's own rules: the packages are one run of words, an unknown flag ends them
// and goes to the test binary, and so does everything after -args or after a later bare word.
func parseGoTest(args []string, goflags string) (*goTest, error) {
	g := &goTest{program: args[0], build: map[string]string{}, test: map[string]string{}}
	for word := range strings.FieldsSeq(goflags) {
		if _, err := g.takeFlag(word, nil); err != nil {
			return nil, err
		}
	}
	g.rest, g.repeated = nil, nil
	g.chdir, args = cutChdir(args[1:])
	if args = args[1:]; g.chdir == "" {
		g.chdir, args = cutChdir(args)
	}
	packagesEnded, mayBeValue := false, false
	for len(args) > 0 {
		word := args[0]
		name, _, hasValue := splitFlag(word)
		afterUnknown := mayBeValue
		mayBeValue = false
		switch {
		case name == "args":
			g.rest = append(g.rest, args[1:]...)
			return g, g.check()
		case word == "--", name == "" && packagesEnded && !afterUnknown:
			g.rest = append(g.rest, args...)
			return g, g.check()
		case name == "" && packagesEnded:
			g.rest, args = append(g.rest, word), args[1:]
		case name == "":
			g.packages, args = append(g.packages, word), args[1:]
		default:
			before := len(g.rest)
			var err error
			if args, err = g.takeFlag(word, args[1:]); err != nil {
				return nil, err
			}
			unknown := len(g.rest) > before
			packagesEnded = packagesEnded || unknown || len(g.packages) > 0
			mayBeValue = unknown && !hasValue
		}
	}
	return g, g.check()
}

// takeFlag books one flag, and returns what is left of the words that follow it.
func (g *goTest) takeFlag(word string, following []string) ([]string, error) {
	name, value, hasValue := splitFlag(word)
	testName := strings.TrimPrefix(name, "test.")
	if why, refused := refusedFlags[testName]; refused {
		return nil, fault.Inputf("go test -%s cannot be measured: %s", name, why)
	}
	switch {
	case hasValue:
	case !slices.Contains(buildOptions, name) && !slices.Contains(testOptions, testName):
		value = "true"
	case len(following) == 0:
		return nil, fault.Inputf("go test: flag -%s needs a value", name)
	default:
		value, following = following[0], following[1:]
	}
	switch {
	case name == "C":
		return nil, fault.Inputf("go test: -C must be the first flag")
	case name == "json": // only the form of the output, and racelab reads the verbose form
	case name == "gcflags", name == "asmflags":
		g.repeated = append(g.repeated, "-"+name+"="+value)
	case slices.Contains(buildSwitches, name), slices.Contains(buildOptions, name):
		g.build[name] = value
	case slices.Contains(testSwitches, testName), slices.Contains(testOptions, testName):
		g.test[testName] = value
	default:
		g.rest = append(g.rest, word)
	}
	return following, nil
}

var (
	positiveNumber = regexp.MustCompile(`^0*[1-9]\d*$`)
	positiveList   = regexp.MustCompile(`^ *0*[1-9]\d* *(, *(0*[1-9]\d* *)?)*$`)
	shuffleValue   = regexp.MustCompile(`^(on|off|-?\d+)$`)
)

// check refuses values that the test binary would refuse, since that would read as a failure in every trial.
func (g *goTest) check() error {
	for name, value := range g.test {
		var err error
		valid := true
		switch name {
		case "count", "parallel":
			valid = positiveNumber.MatchString(value)
		case "cpu":
			valid = value == "" || positiveList.MatchString(value)
		case "shuffle":
			valid = shuffleValue.MatchString(value)
		case "timeout":
			_, err = time.ParseDuration(value)
		case "run", "skip", "bench":
			_, err = parseFilter(value)
		case "artifacts", "benchmem", "failfast", "fullpath", "short":
			_, err = strconv.ParseBool(value)
		}
		if err != nil {
			return fault.Inputf("go test: invalid value %q for -%s: %w", value, name, err)
		} else if !valid {
			return fault.Inputf("go test: invalid value %q for -%s", value, name)
		}
	}
	return nil
}

func (g *goTest) builtWith(name string) bool {
	on, _ := strconv.ParseBool(g.build[name])
	return on
}
