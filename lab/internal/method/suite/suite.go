// Package suite hunts a command that runs many tests, one test at a time. It decides which test gets
// the next seconds, and leaves the search within a test to package hunt.
package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/suite/cilog"
	"github.com/racelab/racelab/lab/internal/method/suite/reach"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
	"github.com/racelab/racelab/lab/internal/testkind"
	"github.com/racelab/racelab/lab/internal/testkind/pytest"
)

// DefaultBudget applies where no flag says.
const DefaultBudget = 10 * time.Minute

// Options says which tests to hunt, and which failures count.
type Options struct {
	Search hunt.Options // its Budget, MaxHold and Trials
	Question
	Logged cilog.Settings // of the log that Like is from
	Shard  shard.Shard
	Anew   bool // take nothing from earlier hunts
}

// needsTests is true of options that mean nothing for a command as a whole.
func (o Options) needsTests() bool {
	return o.Like != nil || o.Base != "" || o.Accepted != nil || o.IgnoreOverMS > 0 || o.Shard.Of > 0
}

type hunter struct {
	Options
	lab     *experiment.Experiment
	written *scenario.Scenario
	budget  experiment.Budget
	said    time.Duration // when the last note was written
	tree    *reach.Tree
	ledger  ledger
	base    *revision // nil without --changed

	listed   []string             // every shard's tests, in the order in which they run
	declared map[string]wire.Site // where each starts
	filter   filter
	named    []string // of the listed, those that the command names
	tests    []*test  // this shard's
	answer   Stored
	answered bool               // a pull request's check has found a new race, and has no budget of the user's to spend
	whole    *experiment.Result // a plain trial of all tests, once there is one

	trials     atomic.Int64
	triedHolds atomic.Bool
	noHolds    atomic.Pointer[string]
	costs      costs
	glancing   chan struct{} // has room for as many as there are CPUs
	mu         sync.Mutex    // guards costs while groups run side by side
}

// test is a Test with what the hunt needs to go on with it.
type test struct {
	entry
	selection string // the test, or the one subtest of it that --like names
	distance  int    // from the test to the nearest change, under --changed
	recalled  *entry // an earlier hunt's, until its races have been seen again
	group     *group
	suspicion *suspicion
	sightings []hunt.Sighting
	evidence  summary.Evidence // of this run's plain trials
	unchecked bool             // it has an accepted failure, and is not shown to pass at times
}

// Run is the method behind `racelab hunt`. A command that is not known to run several tests gets one search.
func Run(ctx context.Context, e *experiment.Experiment, written *scenario.Scenario, options Options) error {
	options.Taken = takeSettings(written, options.Logged)
	if err := hunt.Begin(ctx, e, written, &options.Search); err != nil {
		return err
	}
	h := &hunter{Options: options, lab: e, written: written, glancing: make(chan struct{}, max(e.Host().CPUs, 1))}
	if err := h.list(ctx); err != nil {
		return err
	}
	if len(h.listed) < 2 && !options.needsTests() {
		return h.huntWhole(ctx)
	}
	if err := h.setUp(ctx); err != nil {
		return err
	}
	h.budget = e.Budget(cmp.Or(options.Search.Budget, DefaultBudget))
	err := h.hunt(ctx)
	if h.answer.unfinished() {
		e.Ending = store.OutOfBudget
	}
	for _, t := range h.tests {
		if h.settle(t); t.isUnsettled() {
			err = errors.Join(err, h.remember(t))
		}
	}
	return errors.Join(err, h.save())
}

// huntWhole is one search of the command. If that is one test, it adds the lines that only a test runner can give.
func (h *hunter) huntWhole(ctx context.Context) error {
	for _, name := range slices.Concat(h.listed, testkind.Unmatched(h.filter.args, h.listed)) {
		h.Search.Named = append(h.Search.Named, testkind.ResultName(name))
	}
	h.Search.Listed, h.Search.Neighbours = h.listed, true
	answer, err := hunt.SearchAndSave(ctx, h.lab, h.Search)
	if err != nil || len(h.listed) == 0 {
		return err
	}
	t := &test{entry: entry{Test: Test{Name: h.listed[0], MS: wire.Milliseconds(answer.Typical)}}, selection: h.listed[0]}
	h.tests = []*test{t}
	h.findSites()
	answer.TestAt = t.Site
	h.budget = h.lab.Budget(max(wire.Duration(answer.Coverage.BudgetMS-answer.Coverage.SpentMS), time.Nanosecond))
	for i, found := range answer.Findings {
		if f := (Failure{Finding: found}); f.Confirmed && err == nil && !h.budget.Spent() {
			err = h.findCaller(ctx, t, &f)
			answer.Findings[i] = f.Finding
		}
	}
	return errors.Join(err, h.lab.Save(hunt.File, answer))
}

// list leaves h.listed empty for a command whose tests cannot be run singly.
func (h *hunter) list(ctx context.Context) error {
	block := plan.Block{Cell: h.cell("list", nil), Count: 1}
	request, err := block.Request()
	if err != nil {
		return err
	}
	if _, err := testkind.Of(request.Steps); err != nil {
		return lo.Ternary(h.needsTests(), fault.Inputf("--like, --changed, --accepted, --ignore-over and --shard work test by test, so the command itself must be %s", testkind.Runners), nil)
	}
	if h.listed, err = h.listTests(ctx, block.Cell); errors.As(err, new(unlisted)) && !h.needsTests() {
		return nil
	} else if err == nil && len(h.listed) == 0 && h.needsTests() {
		return fault.Inputf("the command lists no test; `racelab run -n 1` shows what it prints")
	}
	if h.named = block.Cell.Condition.Tests(); len(h.named) == 0 && len(h.listed) > 0 {
		h.filter = filterOf(request.Steps)
		h.named = h.filter.named(h.listed)
	}
	return err
}

func (h *hunter) listTests(ctx context.Context, cell *plan.Cell) ([]string, error) {
	if chosen := cell.Condition.Tests(); len(chosen) > 0 {
		return chosen, nil
	}
	results, err := h.lab.Trials(ctx, plan.Block{Cell: cell, Count: 1, List: true})
	if err != nil || len(results) == 0 {
		return nil, err
	} else if results[0].Status != store.Pass && (len(results[0].Tests) == 0 || results[0].TimedOut || !cell.Subject.HasLines()) {
		return nil, fault.Inputf("%w", unlisted{results[0]})
	}
	names, err := cell.Listed(results[0].Text, results[0].Tests)
	return lo.Uniq(names), err
}

func (h *hunter) isPytest() bool { return pytest.IsNodeID(h.listed[0]) }

func (h *hunter) setUp(ctx context.Context) (err error) {
	h.Search.Note = h.status
	h.Search.MaxHold = cmp.Or(h.Search.MaxHold, hunt.DefaultMaxHold)
	if h.isPytest() && h.written.ReadJUnit == "" {
		const results = "/tmp/racelab-junit.xml"
		h.written = withPytestOptions(h.written, "--junitxml="+results)
		h.written.ReadJUnit = results
		if h.Search.Subject, err = h.lab.Make(ctx, h.written, plan.Source{}); err != nil {
			return err
		}
	}
	if h.isPytest() {
		if err := h.takePytestSeeds(ctx); err != nil {
			return err
		}
	}
	if len(h.Taken) > 0 {
		h.lab.Note("running the tests as the log did, with " + strings.Join(h.Taken, " "))
	}
	if err := h.checkLike(); err != nil {
		return err
	}
	if h.tree, err = reach.Read(h.Search.Subject, store.OpenArchives(h.lab.Out)); err != nil {
		return err
	}
	if h.Base != "" {
		if h.base, err = h.readBase(ctx); err != nil {
			return err
		}
	}
	asked := fmt.Sprint(history.Definition(h.written, h.Search.Arm), h.Search.Base, h.Search.MaxHold, h.Like, h.Base, h.IgnoreOverMS)
	made := h.Search.Subject.Stored.Identity
	h.ledger = openLedger(h.lab, fmt.Sprint(asked, h.lab.Version, made.Given, made.Passed, made.Compiler, made.Tools, made.Images))
	for _, name := range h.listed {
		// By hash, so that a new test moves no other to a machine whose ledger does not know it.
		if h.Shard.Of == 0 || int(crc32.ChecksumIEEE([]byte(name))%uint32(h.Shard.Of)) == h.Shard.Part-1 {
			t := h.recall(name)
			t.Named, h.tests = slices.Contains(h.named, name), append(h.tests, t)
		}
	}
	h.noteReordering()
	h.answer.Format, h.answer.Question, h.answer.IsShard = store.Format, h.Question, h.Shard.Of > 1
	h.answer.Tests = lo.Map(h.tests, func(t *test, _ int) *Test { return &t.Test })
	h.findSites()
	h.noteUnlisted()
	plan := shard.Hash(append([]string{asked, fmt.Sprint(h.Accepted)}, h.listed...)...)
	return errors.Join(h.lab.Update(func(m *store.Manifest) { m.Shards = h.Shard.Stored(plan) }), h.save())
}

// withPytestOptions adds options to each step that starts pytest.
func withPytestOptions(written *scenario.Scenario, options ...string) *scenario.Scenario {
	changed := written.Clone()
	for i, step := range changed.Arms[0].Steps {
		if !(pytest.Runner{}).Runs(scenario.Compile([]scenario.Step{step})[0]) {
			continue
		}
		if step.Args == nil {
			changed.Arms[0].Steps[i].Run += " " + cmdline.Words(options...)
		} else {
			end := slices.Index(append(slices.Clone(step.Args), "--"), "--")
			changed.Arms[0].Steps[i].Args = slices.Insert(step.Args, end, options...)
		}
	}
	return changed
}

var raceFlag = regexp.MustCompile(`\B-race\b`)

// noteUnlisted deals with the tests that no shard has. An accepted one may be gone, and one in question may not.
func (h *hunter) noteUnlisted() {
	isListed := func(test string) bool {
		return test == "" || slices.ContainsFunc(h.listed, func(name string) bool { return within(test, testkind.ResultName(name)) })
	}
	var stale []string
	h.answer.Accepted = nil
	for _, a := range h.Accepted {
		if isListed(a.Test) {
			h.answer.Accepted = append(h.answer.Accepted, a)
		} else {
			stale = append(stale, a.Test)
		}
	}
	if len(stale) > 0 {
		h.warn(fmt.Sprintf("--accepted names %s, which the command does not run.", page.Some(lo.Uniq(stale), 5, ", ")))
	}
	missing := func(test, text string) {
		h.answer.Gaps = lo.Uniq(append(h.answer.Gaps, verdict.Gap{Test: test, Why: verdict.Missing, Text: test + text}))
	}
	for _, f := range h.Like {
		if !isListed(f.Test) {
			missing(f.Test, " failed in the file of --like, and the command does not run it")
		} else if f.Kind == failure.DataRace && !raceFlag.MatchString(h.Search.Subject.Stored.Written+" "+os.Getenv("GOFLAGS")) {
			missing(cmp.Or(f.Test, "a test"), " had a data race in the file of --like, which only go test -race can see")
		}
	}
	for _, name := range testkind.Unmatched(h.filter.args, h.listed) {
		missing(name, " is named by the command, and there is no such test")
	}
}

// hunt spends the budget where a race is likeliest: on the cheap pass and the tests that it breaks,
// then on the tests together, and then on every place of the rest.
func (h *hunter) hunt(ctx context.Context) error {
	if err := h.repeatRecalled(ctx); err != nil {
		return err
	}
	earlier := lo.CountBy(h.tests, func(t *test) bool { return t.Earlier != "" })
	h.notef("%s%s", page.Quantity(len(h.tests), "test"), lo.Ternary(earlier > 0, fmt.Sprintf(", %d of them settled by earlier hunts", earlier), ""))
	if err := h.checkAccepted(ctx); err != nil {
		return err
	}
	for _, t := range h.tests {
		if err := h.lookInBase(ctx, t); err != nil {
			return err
		}
	}
	for !h.budget.Spent() && slices.ContainsFunc(h.tests, func(t *test) bool { return t.State == Waiting }) {
		if err := cmp.Or(h.cheapPass(ctx), h.followSuspects(ctx)); err != nil {
			return err
		}
	}
	if h.answered {
		return nil
	}
	if err := h.huntTogether(ctx); err != nil {
		return err
	}
	if err := h.searchTheRest(ctx); err != nil {
		return err
	}
	return h.excuseUnrepeated(ctx)
}

func (h *hunter) open() []*test {
	return lo.Filter(h.tests, func(t *test, _ int) bool { return t.State.isOpen() })
}

// wanted tells which failures of a test the hunt is after.
func (h *hunter) wanted(t *test) func(failure.Failure) bool {
	var known []failure.Failure
	for _, f := range t.Failures {
		// A shortage of CPU, which is all that is left then, cannot be kept within the threshold.
		if f.Standing == InBase || f.Standing == Generous && t.State == Held {
			known = append(known, f.failure())
		}
	}
	return func(seen failure.Failure) bool {
		seen.Test = cmp.Or(seen.Test, t.result())
		// Where a runner cannot choose one test alone, its neighbours run too.
		isOthers := h.Search.Subject.HasLines() && !testkind.IsResultOf(seen.Test, t.Name)
		return !isOthers && h.isLike(t, seen) && !h.isAccepted(seen) &&
			!slices.ContainsFunc(t.PassedOver, func(a Acceptance) bool { return a.covers(seen) }) &&
			!slices.ContainsFunc(known, func(f failure.Failure) bool { return failure.Same(f, seen) })
	}
}

// conditionOf is the user's condition, narrowed to some tests.
func (h *hunter) conditionOf(tests []string) condition.Condition {
	if len(tests) == 0 {
		return h.Search.Base.Without()
	}
	return h.Search.Base.With(condition.Test, condition.TestList(tests...))
}

// stage keeps the side measurements of each shard apart, since a merge refuses a cell that two have.
func (h *hunter) stage(name string) string {
	return name + lo.Ternary(h.Shard.Of > 0, fmt.Sprint("-", h.Shard.Part), "")
}

func (h *hunter) cell(stage string, tests []string) *plan.Cell {
	return plan.NewCell(h.Search.Subject, h.Search.Arm, h.conditionOf(tests)).InStage(h.stage(stage))
}

func (h *hunter) notef(format string, args ...any) {
	h.said = h.budget.Elapsed()
	h.lab.Note(fmt.Sprintf("%4.0fs  %s", h.said.Seconds(), page.OneLine(fmt.Sprintf(format, args...))))
}

// status passes on a detail only when nothing has been said for a while.
func (h *hunter) status(text string) {
	if h.budget.Elapsed()-h.said >= 10*time.Second {
		h.notef("  %s", text)
	}
}

func (h *hunter) warn(text string) {
	h.answer.Warnings = lo.Uniq(append(h.answer.Warnings, text))
}

func (h *hunter) save() error {
	for _, t := range h.tests {
		h.settle(t)
	}
	effort := &h.answer.Effort
	effort.BudgetMS, effort.SpentMS = wire.Milliseconds(cmp.Or(h.Search.Budget, DefaultBudget)), wire.Milliseconds(h.budget.Elapsed().Round(time.Millisecond))
	effort.MaxHoldMS, effort.Trials, effort.TriedHolds = wire.Milliseconds(h.Search.MaxHold), int(h.trials.Load()), h.triedHolds.Load()
	effort.NoHolds = lo.FromPtr(h.noHolds.Load())
	h.estimateRest()
	if h.lab.Dir() == "" {
		return nil
	}
	return h.answer.write(h.lab.Dir())
}
