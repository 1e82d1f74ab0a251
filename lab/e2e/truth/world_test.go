// Package truth crosses a known truth with ordinary circumstances, for every command that gives a verdict.
// Bad news must never come out as good, and good news never as red.
package truth

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// A truth says whether TestRace has its race before a change, and after it.
type truth struct {
	name          string
	before, after bool
}

var truths = []truth{{"regressed", false, true}, {"clean", false, false}, {"flaky", true, true}, {"fixed", true, false}}

// last is the newest commit. A commit's name is its number.
const last = 12

// A world is a project's history: the truth changes at one commit, and the circumstances begin at one.
type world struct {
	*testing.T
	truth
	circumstances []circumstance
	seed          uint64
	culprit       int
	from, to      int // the commits that the circumstances have changed
	every         int // the race is lost in one trial of so many, so that no verdict is wrong by chance
	// hidden says that the race is lost only under a hold, or with too little CPU.
	hidden bool
	head   int // the commit in the working tree
	out    string
}

func newWorld(t *testing.T, is truth, seed uint64, circumstances ...circumstance) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	return &world{
		T: t, truth: is, circumstances: circumstances, seed: seed, culprit: 1 + random.IntN(last), from: last, to: last,
		every: 1 + random.IntN(3), head: last, out: t.TempDir(),
	}
}

// A trial is what the circumstances may change.
type trial struct {
	sim.Request
	changed bool // it is of a commit that the circumstances have changed
	lost    bool // the race
	failure failure.Failure
	// race, if set, stands for the results of TestRace.
	race, others []sim.Test
	// then changes the judged trial.
	then []func(*experiment.Result)
	err  error
}

func (w *world) commitOf(from plan.Source) int {
	if commit, err := strconv.Atoi(from.Revision); err == nil {
		return commit
	}
	return w.head
}

func (w *world) build(made *plan.Subject, from plan.Source) (err error) {
	commit := strconv.Itoa(w.commitOf(from))
	made.Stored.Revision = &store.Revision{Commit: commit}
	made.Stored.Files, err = store.OpenArchives(w.out).Put(func(to io.Writer) error {
		archive := tar.NewWriter(to)
		return cmp.Or(archive.AddFS(fstest.MapFS{"commit": {Data: []byte(commit + from.Patch)}}), archive.Close())
	})
	made.Stored.ID = fmt.Sprintf("%s-%s", made.Stored.ID, commit)
	return err
}

func (w *world) trial(r sim.Request) (experiment.Result, error) {
	commit, err := strconv.Atoi(r.Cell.Subject.Stored.Revision.Commit)
	if err != nil {
		return experiment.Result{}, err
	}
	under := r.Cell.Condition
	racy := w.before && commit < w.culprit || w.after && commit >= w.culprit
	provoked := !w.hidden || len(under.Holds()) > 0 || under.CPUs() > 0 || under.Cores() > 0 || under.Load() > 0
	t := &trial{
		Request: r, changed: w.from <= commit && commit <= w.to, lost: racy && provoked && r.Number%w.every == 0,
		failure: sim.Assertion("TestRace", 10, `t.Fatal("lost the race")`, "lost the race"), others: []sim.Test{sim.Passed("TestSteady")},
	}
	for _, c := range w.circumstances {
		if t.changed || c.always {
			c.change(t)
		}
	}
	if t.race == nil && t.lost {
		t.race = []sim.Test{sim.Failed(t.failure)}
	} else if t.race == nil {
		t.race = []sim.Test{sim.Passed(t.failure.Test)}
	}
	result := sim.Ran(slices.Concat(t.race, t.others)...)
	if r.List {
		return listing(result), nil
	}
	if chosen := under.Tests(); len(chosen) > 0 {
		result = sim.Ran(slices.DeleteFunc(slices.Concat(t.race, t.others), func(test sim.Test) bool {
			top, _, _ := strings.Cut(test.Name(), "/")
			return !slices.Contains(chosen, top)
		})...)
	}
	result.Held = slices.Repeat([]int{1}, len(under.Holds()))
	for _, change := range t.then {
		change(&result)
	}
	return result, t.err
}

// listing names the tests of a trial, as go test -list would.
func listing(of experiment.Result) (list experiment.Result) {
	for _, test := range of.Tests {
		list.Text = fmt.Appendln(list.Text, test.Name)
	}
	for _, skip := range of.Skipped {
		list.Text = fmt.Appendln(list.Text, skip.Name)
	}
	return list
}

// conduct runs a method on the simulator, and judges the stored run as the program does.
func (w *world) conduct(run func(*experiment.Experiment) error) *verdict.Result {
	w.Helper()
	lab := sim.New(w.seed)
	lab.Build, lab.Script = w.build, w.trial
	e := experiment.New(lab, experiment.Options{Out: w.out, Seed: w.seed})
	result, err := method.Conclude(e, run(e), w.out)
	require.NoError(w, err)
	return result
}

// An effect is what a circumstance may do to a verdict.
type effect int

const (
	harmless effect = iota // the truth must still come out
	masks                  // it can keep the truth from coming out
	blinds                 // it leaves no evidence, so there is no good news, and no bad news of its own
	breaks                 // it is bad news itself
)

type circumstance struct {
	name string
	effect
	change func(*trial)
	// always says that it is there at every commit.
	always bool
	// needsBase says that nothing but a base shows it, or sets it apart from the race. needsHold says that it is about one.
	needsBase, needsHold bool
}

func (t *trial) after(change func(*experiment.Result)) { t.then = append(t.then, change) }

func (t *trial) add(tests ...sim.Test) { t.others = append(t.others, tests...) }

// onlyCounts makes the runner one that names no test but those that fail.
func onlyCounts(result *experiment.Result) {
	failed := slices.DeleteFunc(slices.Clone(result.Tests), func(test store.Test) bool { return store.StatusOf(test) == store.Pass })
	for i := range failed {
		failed[i].Quiet = true
	}
	result.Unnamed = wire.Unnamed{Passed: len(result.Tests) - len(failed), Skipped: len(result.Skipped)}
	result.Tests, result.Skipped = failed, nil
}

func inPackage(result *experiment.Result) {
	const prefix = "example.com/m."
	for i, test := range result.Tests {
		if result.Tests[i].Name = prefix + test.Name; test.Failure != nil {
			test.Failure.Test = prefix + test.Name
		}
	}
	for i := range result.Skipped {
		result.Skipped[i].Name = prefix + result.Skipped[i].Name
	}
	if strings.HasPrefix(result.Signature, "Test") {
		result.Signature = prefix + result.Signature
	}
}
