package hunt

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
)

// The stages of a hunt's cells. Those that confirm a finding have Options.Stage.
const (
	stagePlain  = "plain"
	stagePatch  = "patch"
	stageSearch = "search" // not stored
)

// lab runs the search's trials on an experiment. Only Run is called from several goroutines.
type lab struct {
	Options
	limits
	experiment *experiment.Experiment
	ctx        context.Context //nolint:containedctx // a lab lives for one hunt
	budget     experiment.Budget
	// searchBuild has hooks in dependencies too, and may skip idle time. It is nil where there are no statements.
	searchBuild *plan.Subject
	alone       bool // other hunts run beside this one, so it runs one trial at a time
	isolate     bool // a container is not used again after a failure

	mu       sync.Mutex
	err      error // once set, no further trial runs
	noHolds  string
	noRace   string            // why there is no build with the race detector
	refused  map[string]string // by CPU condition
	failedIn map[int]bool      // by container
	builds   map[string]*plan.Subject
	copies   copies
}

func newLab(ctx context.Context, e *experiment.Experiment, options Options) *lab {
	return &lab{
		Options: options, experiment: e, ctx: ctx, budget: e.Budget(cmp.Or(options.Budget, longestBudget)),
		refused: map[string]string{}, failedIn: map[int]bool{}, builds: map[string]*plan.Subject{},
	}
}

// onLines is true where the statements are lines for the JVM or Node.
func (l *lab) onLines() bool { return l.searchBuild != nil && l.searchBuild.HasLines() }

// Stopped is true after an error too.
func (l *lab) Stopped() bool { return l.failure() != nil || l.budget.Spent() }

func (l *lab) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *lab) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && !errors.Is(l.err, err) {
		l.err = errors.Join(l.err, err)
	}
}

// build makes the subject again in another way, outside the budget.
func (l *lab) build(how experiment.Variant) (*plan.Subject, error) {
	defer l.experiment.PauseBudgets()()
	made, err := l.experiment.Remake(l.ctx, l.Subject, how)
	if err == nil {
		err = l.experiment.PrepareUnstored(l.ctx, plan.NewCell(made, l.Arm, l.Base.WithPins(condition.Condition{condition.Pin: how.Pins}.Pins()...)))
	}
	return made, err
}

// dependencies lists those that the holds are in, and that the user's build has no hooks in.
func (l *lab) dependencies(holds []wire.Hold) (packages []string) {
	for _, hold := range holds {
		if hold.OnStatement() && l.searchBuild != nil {
			if s, err := l.searchBuild.Statements.Find(hold.At); err == nil && s.Foreign {
				packages = append(packages, s.Package)
			}
		}
	}
	slices.Sort(packages)
	return slices.Compact(packages)
}

func (l *lab) onSearchBuild(r search.Request, s search.Setting) bool {
	isOthers := r.Watch || slices.ContainsFunc(s.Holds, wire.Hold.OnCall) || len(s.Axes) > 0 && len(s.Holds) == 0
	return l.searchBuild != nil && (r.Quick || r.Purpose == search.Explore && !isOthers || slices.ContainsFunc(s.Pins, wire.Pin.NeedsLibrary))
}

// Prepare builds the tests with hooks in the dependencies that a request holds, as a run of its recipe would.
func (l *lab) Prepare(r search.Request) {
	if key := l.raceBuild(r, r.Setting()); key != "" {
		l.prepareRace(key, r.Setting())
		return
	}
	if r.Quick || r.Purpose == search.Explore {
		return
	}
	packages := l.dependencies(r.Setting().Holds)
	if key := path.Join(packages...); len(packages) > 0 && l.builds[key] == nil {
		made, err := l.build(experiment.Variant{HoldIn: packages})
		l.fail(err)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.builds[key] = made
	}
}

func (l *lab) subjectFor(r search.Request, s search.Setting) *plan.Subject {
	l.mu.Lock()
	defer l.mu.Unlock()
	if built := l.builds[l.raceBuild(r, s)]; built != nil {
		return built
	}
	if l.onSearchBuild(r, s) {
		return l.searchBuild
	}
	return cmp.Or(l.builds[path.Join(l.dependencies(s.Holds)...)], l.Subject)
}

// holds gives each the trial's allowance, unless it has its own.
func (l *lab) holds(s search.Setting) []wire.Hold {
	holds := slices.Clone(s.Holds)
	for i, hold := range holds {
		if hold.For > 0 && hold.Total == 0 {
			holds[i].Total = max(l.maxTotal, hold.For)
		}
	}
	return holds
}

// recipeHolds count their occurrences for themselves.
func (l *lab) recipeHolds(s search.Setting) []wire.Hold {
	holds := l.holds(s)
	for i := range holds {
		holds[i].Of = 0
	}
	return holds
}

// conditionOf is a candidate's, as its recipe has it.
func (l *lab) conditionOf(c search.Candidate) condition.Condition {
	s := c.Setting()
	under := l.Base.WithPins(s.Pins...)
	maps.Copy(under, s.Axes)
	if len(s.Holds) > 0 {
		under[condition.Hold] = wire.FormatHolds(append(l.recipeHolds(s), l.Base.Holds()...))
	}
	return under
}

// storedCell is where the trials of a candidate's confirmation go.
func (l *lab) storedCell(c search.Candidate) *plan.Cell {
	subject := l.subjectFor(search.Request{Purpose: search.Confirm}, c.Setting())
	return plan.NewCell(subject, l.Arm, l.conditionOf(c)).InStage(l.Stage)
}

func (l *lab) block(r search.Request, s search.Setting) plan.Block {
	block := plan.Block{Count: max(r.Count, 1), Watch: r.Watch}
	switch r.Purpose {
	case search.Baseline:
		block.Cell = PlainCell(l.Options)
	case search.Confirm:
		block.Cell = l.storedCell(r.Candidate)
	default:
		under := l.Base.WithPins(s.Pins...)
		maps.Copy(under, s.Axes)
		block.Cell, block.Unstored, block.Holds = plan.NewCell(l.subjectFor(r, s), l.Arm, under).InStage(stageSearch), true, l.holds(s)
		block.Trace = r.Trace && l.onSearchBuild(r, s)
	}
	if r.Quick {
		block.Skipping = &wire.Skipping{Limit: PlainCell(l.Options).Timeout(), Schedule: s.Schedule, MayCopy: l.mayCopy(r, s)}
	}
	return block
}

// Run runs a request once more, with room for its holds, if those used up its time. A delay can bring a
// goroutine to a place more often than the watched trial came there.
func (l *lab) Run(r search.Request) []search.Trial {
	s := r.Setting()
	block := l.block(r, s)
	if subject := block.Cell.Subject; has(s, pin.DataRace) && (subject == l.Subject || subject == l.searchBuild) {
		return nil // it could not be built
	}
	trials := l.run(r, block, l.limitOf(r, s.Delay))
	if l.copiesMislead(trials) {
		return l.Run(r)
	}
	if longer := l.limitOf(r, l.maxTotal); r.Purpose != search.Confirm && slices.ContainsFunc(trials, func(t search.Trial) bool {
		var held time.Duration
		for i, hold := range s.Holds[:min(len(s.Holds), len(t.Held))] {
			held += hold.For * time.Duration(t.Held[i])
		}
		return t.CutShort && longer > l.limitOf(r, s.Delay) && t.Duration()-min(held, l.maxTotal) < l.brief/2
	}) {
		return l.run(r, block, longer)
	}
	return trials
}

func (l *lab) run(r search.Request, block plan.Block, limit time.Duration) (trials []search.Trial) {
	if limit > 0 {
		block.Cell = block.Cell.WithTimeout(limit)
	}
	ctx, cancel := l.budget.Context(l.ctx)
	defer cancel()
	block.NotAfterFailure = l.isolate
	results, err := l.experiment.Trials(ctx, block)
	if err != nil && ctx.Err() == nil {
		l.cope(r, err)
	}
	l.fail(l.ctx.Err())
	for _, result := range results {
		t := l.read(r, block.Cell, result)
		l.mu.Lock()
		t.AfterFailure = l.failedIn[result.Container]
		l.failedIn[result.Container] = t.AfterFailure || result.Status != store.Pass
		l.mu.Unlock()
		trials = append(trials, t)
	}
	return trials
}

// cope goes on without what the lab cannot do, as long as the command itself can run.
func (l *lab) cope(r search.Request, err error) {
	refusal, isRefusal := errors.AsType[*experiment.Fault](err)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch axes := r.Setting().Axes; {
	case r.Purpose != search.Baseline && isRefusal && refusal.Kind == wire.CannotHold:
		l.noHolds = refusal.Message
	case len(axes) > 0:
		l.refused[axes.String()] = err.Error()
	case r.Watch:
		l.noHolds = "a watched trial could not run: " + err.Error()
	case !errors.Is(l.err, err):
		l.err = errors.Join(l.err, err)
	}
}

func (l *lab) read(r search.Request, cell *plan.Cell, result experiment.Result) search.Trial {
	if result.Trace != nil && cell.Subject.HasLines() {
		lines.Adopt(cell.Subject.Statements, result.Trace)
	}
	l.narrow(r.Setting(), &result)
	t := search.Trial{Result: result}
	if result.Status == store.Pass || result.Status == store.Error {
		return t
	}
	atLimit := EndedByLimit(result.Trial, cell)
	if r.Purpose != search.Baseline { // with nothing added, running out of time is the command's own failure
		isDeadlock := slices.ContainsFunc(result.Failures(), func(f failure.Failure) bool { return f.Variant == failure.Deadlock })
		t.CutShort = atLimit && !isDeadlock && (!r.Patient || !l.tellsHangs()) || contends(r.Setting().Axes) && l.starved(t)
	}
	for _, f := range result.Failures() {
		if f.Kind == "" && (atLimit || result.Skipping != nil && result.Skipping.OutOfTime) {
			f.Kind = failure.Hang
		}
		f, isWanted := f.First(func(one failure.Failure) bool { return l.Want == nil || l.Want(one) })
		if t.CutShort || !MissedMatch(result.Trial, f) && isWanted {
			t.Wanted = append(t.Wanted, f)
		}
	}
	return t
}

// Renew removes the idle containers.
func (l *lab) Renew(always bool) {
	l.experiment.RetireAll()
	l.isolate = l.isolate || always
}
