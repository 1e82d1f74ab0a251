// Package origin tells a run that was made here from someone else's, and says what a run takes from whoever repeats it.
package origin

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// Remember notes in the cache that a run was made here. Nothing in a run can say so, since anyone can write one.
func Remember(cacheDir string, run *store.Run) error {
	path := mark(cacheDir, run)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o644)
}

// mark names a run by its place and by what it runs, so that another which is put in its place has no mark.
func mark(cacheDir string, run *store.Run) string {
	dir, _ := filepath.Abs(run.Dir) // without a working directory no mark is found
	facts := []string{dir, run.Manifest.Started.String()}
	for _, subject := range run.Manifest.Subjects {
		subject, _ = privacy.Public(subject) // a scenario that cannot be read counts as it stands
		facts = append(facts, subject.Written, subject.AsRun, subject.Files, subject.Programs)
	}
	return filepath.Join(cacheDir, "own-runs", fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", facts))))
}

func madeHere(cacheDir string, run *store.Run) bool {
	_, err := os.Stat(mark(cacheDir, run))
	return err == nil
}

// Takes is what some scenarios of a stored run get from whoever runs them.
type Takes struct {
	dir       string
	own       bool
	variables []string // from the environment, and named by no --env
	withheld  []string // those of them that the run was given a value for, which it no longer has
	network   []string // each use of it
}

// Of looks at scenarios that come from a run's directory. The env is that of the user's own --env.
func Of(cacheDir string, run *store.Run, scenarios []*scenario.Scenario, env []string) Takes {
	t := Takes{dir: run.Dir, own: madeHere(cacheDir, run)}
	for _, s := range scenarios {
		t.variables = append(t.variables, lo.Reject(s.PrivateEnv, func(entry string, _ int) bool {
			return strings.Contains(entry, "=") || slices.Contains(env, entry)
		})...)
		if s.Network {
			t.network = append(t.network, "giving its trials the network")
		}
		// A setup command sees the variables too.
		if s.Setup != "" {
			t.network = append(t.network, fmt.Sprintf("giving the network to its setup command %q", s.Setup))
		}
	}
	t.variables, t.network = lo.Uniq(t.variables), lo.Uniq(t.network)
	t.withheld = lo.Intersect(t.variables, privacy.StillWithheld(run.Manifest))
	return t
}

// Lines say what is taken. There is none for a run of the user's own that takes nothing.
func (t Takes) Lines() []string {
	var lines []string
	if len(t.variables) > 0 {
		lines = []string{"taking " + strings.Join(t.variables, ", ") + " from your environment"}
	}
	if lines = append(lines, t.network...); len(lines) == 0 && !t.own {
		return []string{t.dir + " gets no network, and takes no variable of yours unasked"}
	}
	return lines
}

// Refusal keeps someone else's run from sending a variable away unless the user names it, and any run from
// taking the user's value for one that was left out.
func (t Takes) Refusal() error {
	if t.own || len(t.variables) == 0 || len(t.network) == 0 {
		if len(t.withheld) == 0 {
			return nil
		}
		return fault.Inputf("%s ran with values of %s that it does not contain. Give each with --env KEY=VALUE, or pass on your own with --env KEY",
			t.dir, strings.Join(t.withheld, ", "))
	}
	flags := lo.FlatMap(t.variables, func(key string, _ int) []string { return []string{"--env", key} })
	return fault.Inputf("%s is a bundle or a run that was not made here, and wants %s from your environment together with the network. "+
		"If you trust it with that, add %s; --env KEY=VALUE gives it another value", t.dir, strings.Join(t.variables, ", "), cmdline.Words(flags...))
}

// Complete gives a recipe the values that it was found with, while it lies in a run that was made here.
// The env is that of the user's own --env.
func Complete(cacheDir string, run *store.Run, recipe *scenario.Scenario, env []string) {
	if !madeHere(cacheDir, run) {
		return
	}
	privacy.Vault{CacheDir: cacheDir}.Reveal(&run.Manifest)
	given, _ := GivenEnv(run) // without them, the recipe asks for each
	for _, entry := range given {
		key, _, _ := strings.Cut(entry, "=")
		if at := slices.Index(recipe.PrivateEnv, key); at >= 0 && !slices.Contains(env, key) {
			recipe.PrivateEnv[at] = entry
		}
	}
}

// GivenEnv lists the KEY=VALUE settings that a run was given with --env. It never names a variable of the host.
func GivenEnv(run *store.Run) ([]string, error) {
	if keys := privacy.StillWithheld(run.Manifest); len(keys) > 0 {
		return nil, fault.Inputf("the values of %s in %s are sealed with the key in its maker's cache, which is not here; give them with --env",
			strings.Join(keys, ", "), run.Dir)
	}
	var given []string
	for _, subject := range run.Manifest.Subjects {
		own, err := privacy.Given(subject)
		if err != nil {
			return nil, err
		}
		given = append(given, own...)
	}
	return lo.Uniq(given), nil
}
