package cilog

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

// Settings are what a log shows of how its tests were run, as far as a failure may need it.
type Settings struct {
	Race     bool
	Shuffle  string   // the seed of the first Go package that failed
	Pytest   []string // options that give its plugins their seeds
	HashSeed string   // Python's
}

var (
	raceFlag    = regexp.MustCompile(`\b(go test|gotestsum|ginkgo)\b.* --?race(=true)?( |$)`)
	shuffleSeed = regexp.MustCompile(`^-test\.shuffle (-?\d+)\s*$`)
	pytestSeed  = regexp.MustCompile(`(?:^Using |run pytest with )(--(?:randomly-seed|random-order-seed|random-order-bucket|hypothesis-seed))=(\w+)`)
	hashSeed    = regexp.MustCompile(`\bPYTHONHASHSEED[=:] ?['"]?(\d+)`)
)

// settingsReader reads the lines of one job.
type settingsReader struct {
	Settings
	seeds  map[string]string // the latest, by the package that go test -json names
	pytest map[string]bool
}

func (r *settingsReader) read(line string) {
	if r.seeds == nil {
		r.seeds, r.pytest = map[string]string{}, map[string]bool{}
	}
	event, isEvent := testresult.ReadGoEvent(line)
	if isEvent {
		line = event.Output
	}
	switch {
	case strings.HasPrefix(line, "-test.shuffle "):
		if m := shuffleSeed.FindStringSubmatch(line); m != nil {
			r.seeds[event.Package] = m[1]
		}
	case strings.HasPrefix(line, "--- FAIL: "), strings.HasPrefix(line, "=== FAIL: "), strings.HasPrefix(line, "FAIL\t"):
		r.Shuffle = cmp.Or(r.Shuffle, r.seeds[event.Package])
	case strings.HasPrefix(line, "ok  \t"):
		delete(r.seeds, event.Package)
	case strings.Contains(line, "-race"):
		r.Race = r.Race || raceFlag.MatchString(line)
	case strings.Contains(line, "PYTHONHASHSEED"):
		if m := hashSeed.FindStringSubmatch(line); m != nil {
			r.HashSeed = cmp.Or(r.HashSeed, m[1])
		}
	case strings.Contains(line, " --"):
		if m := pytestSeed.FindStringSubmatch(line); m != nil && !r.pytest[m[1]] {
			r.Pytest, r.pytest[m[1]] = append(r.Pytest, m[1]+"="+m[2]), true
		}
	}
}
