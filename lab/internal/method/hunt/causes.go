package hunt

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
	"github.com/racelab/racelab/lab/internal/testkind/pytest"
	"github.com/racelab/racelab/lab/internal/vary/clock"
	"github.com/racelab/racelab/lab/internal/vary/collector"
	"github.com/racelab/racelab/lab/internal/vary/datarace"
	"github.com/racelab/racelab/lab/internal/vary/maporder"
	"github.com/racelab/racelab/lab/internal/vary/pins"
	"github.com/racelab/racelab/lab/internal/vary/port"
	"github.com/racelab/racelab/lab/internal/vary/random"
	"github.com/racelab/racelab/lab/internal/vary/testorder"
)

// causes are the things other than delays that a hunt varies, the cheapest first. Of several in one finding, the
// first gives its kind.
var causes = []struct {
	pins.Cause
	// wait is a multiple of the unit that hunter.lines takes from a trial's time. A cause that can be tried at once
	// goes before any delay, which might be blamed in its place.
	wait time.Duration
	// together says that a suite's tests are tried for it all at once.
	together bool
	pins     []pin.Kind
}{
	{maporder.Cause{}, -2, false, []pin.Kind{pin.MapOrder, pin.HashSeed}},
	{random.Cause{}, -2, false, []pin.Kind{pin.Random}},
	{clock.Cause{}, -2, false, []pin.Kind{pin.Clock, pin.Zone}},
	{port.Cause{}, -2, false, []pin.Kind{pin.Port}},
	{collector.Cause{}, 2, false, []pin.Kind{pin.Collect}},
	{datarace.Cause{}, 8, true, []pin.Kind{pin.DataRace}},
	{testorder.Cause{Along: collector.Cause{}}, 4, true, []pin.Kind{pin.Order}},
}

// varyCauses sets up the bench and a queue for each cause.
func (h *hunter) varyCauses(brief bool) {
	h.bench = &pins.Bench{
		Search: h.loop, Quick: h.quick, Brief: brief, Tests: h.Listed, Neighbours: h.Neighbours, IsGiven: h.isGiven,
		Now: time.Now().UTC(),
	}
	// With a way out of the container, a test that the user left out could do harm.
	if h.Subject.Scenario.Network && !brief {
		h.bench.Neighbours = false
	}
	switch {
	case h.searchBuild == nil || h.onLines():
		arm, _ := h.Subject.Scenario.Arm(h.Arm)
		h.bench.Python = arm != nil && pytest.RunsPython(scenario.Compile(arm.Steps))
	case h.searchBuild == h.Subject:
		h.bench.Table = h.Subject.Statements
		h.bench.Notes = []string{unpinned + "racelab could not build the tests with its changes to Go's library"}
	default:
		h.bench.Table = h.searchBuild.Statements
		if h.bench.Library = h.bench.Table.Unpinned == ""; !h.bench.Library {
			h.bench.Notes = []string{unpinned + h.bench.Table.Unpinned}
		}
	}
	h.loop.Refiners = append(h.loop.Refiners, h.bench)
	for _, cause := range causes {
		queue := &pins.Queue{Cause: cause.Cause, Bench: h.bench, Longest: h.budget.Limit / 4}
		h.queues, h.loop.Refiners = append(h.queues, queue), append(h.loop.Refiners, queue)
	}
}

const unpinned = "map order, random values, the clock, test order, the collector and ports, since "

// causeLines go on a little after a finding, since a delay can stand in for a cause: it too lets a second end.
func (h *hunter) causeLines(unit time.Duration, onDemand bool) (lines []*search.Line) {
	const slowStart = 100 * time.Millisecond
	for i, queue := range h.queues {
		line := &search.Line{Source: queue, Share: 0.3, Wait: max(causes[i].wait*unit, -time.Second)}
		if onDemand {
			line.While = h.hasFailed
		}
		if line.Wait < 0 && !h.OneRace {
			line.Afterwards = max(unit, 2*h.freshTime)
		}
		// A trial with a pin starts afresh. Where that is slow, a head start would keep the delays waiting.
		if h.quick && h.freshTime > slowStart {
			line.Share, line.Wait = line.Share/2, max(line.Wait, 0)+time.Second
		} else if !h.quick && h.typical > slowStart {
			line.Wait = max(line.Wait, 0)
		}
		lines = append(lines, line)
	}
	again := &pins.Queue{Cause: random.Again{}, Bench: h.bench, Longest: h.budget.Limit / 2}
	return append(lines, &search.Line{Source: again, Share: 0.5, While: h.loop.HasUnrepeated})
}

var raceFlag = regexp.MustCompile(`\B--?race\b`)

// isGiven is true of what the command or its condition has fixed.
func (h *hunter) isGiven(kind pin.Kind) bool {
	env, _ := h.Subject.Env() // the subject was made with it
	given := strings.Join(slices.Concat(env, h.Base.Env(), []string{h.Subject.Stored.Written}), " ")
	switch {
	case h.Base.Pinned(kind):
		return true
	case kind == pin.DataRace:
		return raceFlag.MatchString(given + " " + os.Getenv("GOFLAGS"))
	}
	variable := map[pin.Kind]string{pin.HashSeed: "PYTHONHASHSEED", pin.Zone: "TZ"}[kind]
	return variable != "" && regexp.MustCompile(`\b`+variable+`=`).MatchString(given)
}

func has(s search.Setting, kind pin.Kind) bool {
	_, found := wire.FindPin(s.Pins, kind)
	return found
}

// raceBuild is the key among the builds of one with the race detector, or "" for a request that needs none.
func (l *lab) raceBuild(r search.Request, s search.Setting) string {
	if !has(s, pin.DataRace) {
		return ""
	}
	return lo.Ternary(l.onSearchBuild(r, s), "race for the search", "race")
}

// prepareRace leaves the build nil where there can be none.
func (l *lab) prepareRace(key string, s search.Setting) {
	if _, tried := l.builds[key]; tried {
		return
	}
	detecting, _ := wire.FindPin(s.Pins, pin.DataRace)
	made, err := l.build(experiment.Variant{Search: key != "race" && l.searchBuild != l.Subject, Pins: l.Base.WithPins(detecting)[condition.Pin]})
	l.fail(l.ctx.Err())
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.builds[key] = made; err != nil {
		l.builds[key], l.noRace = nil, err.Error()
	}
}

// narrow leaves out of a result what a pin has added to the command: other tests, or failures that are not the
// race detector's, under which a test is slower and allocates more.
func (l *lab) narrow(s search.Setting, result *experiment.Result) {
	isOthers := func(name string) bool {
		return has(s, pin.Order) && len(l.Listed) > 0 &&
			!slices.ContainsFunc(l.Listed, func(test string) bool { return testkind.IsResultOf(name, test) })
	}
	isAdded := func(f failure.Failure) bool {
		return has(s, pin.DataRace) && f.Kind != failure.DataRace || f.Test != "" && isOthers(f.Test)
	}
	if result.Status == store.Error || !has(s, pin.Order) && !has(s, pin.DataRace) {
		return
	}
	added := result.Status != store.Pass && lo.EveryBy(result.Failures(), isAdded)
	result.Skipped = lo.Reject(result.Skipped, func(skip wire.Skip, _ int) bool { return isOthers(skip.Name) })
	result.Tests = lo.Reject(result.Tests, func(test store.Test, _ int) bool {
		return isOthers(test.Name) || store.StatusOf(test) != store.Pass && isAdded(store.FailureOf(test))
	})
	// What stopped before any hunted test had a result was another test's doing.
	if added || has(s, pin.Order) && len(result.Tests) == 0 {
		result.Status, result.Failure, result.TimedOut = store.Pass, nil, false
	}
}

// explainCause is for a finding that has pins.
func (h *hunter) explainCause(f *finding) {
	const around = 2
	f.Plain = new(h.plainScore(f.lead.Record))
	if order, found := wire.FindPin(f.Pins, pin.Order); found {
		f.Tests = condition.TestsIn(order.Value)
	}
	ways := [][]search.Change{nil}
	for _, queue := range h.queues {
		account := queue.Explain(h.bench, f.lead)
		if account == nil {
			continue
		}
		if f.Kind = cmp.Or(f.Kind, queue.Kind()); f.Plain.Trials < account.Plain.Trials {
			f.Plain = &account.Plain
		}
		for _, spot := range account.Spots {
			end := End{Site: spot.Site, Note: spot.Note}
			end.SourceFrom, end.Source = rewrite.Excerpt(h.Subject.Sources[end.File], end.Line, around)
			f.Where = append(f.Where, end)
		}
		ways = lo.FlatMap(ways, func(way []search.Change, _ int) [][]search.Change {
			return lo.Map(account.Ways, func(more []search.Change, _ int) []search.Change { return slices.Concat(way, more) })
		})
	}
	h.showSource(&f.Finding)
	for _, way := range ways {
		if f.Command == nil && len(f.Holds) == 0 && !h.NoPatch && !h.Stopped() {
			f.Command = h.tryCommand(f, search.Candidate{Changes: way})
		}
	}
}

// tryCommand runs the user's own build as a plain command would. It gives nil unless that mostly has the failure.
func (h *hunter) tryCommand(f *finding, way search.Candidate) *Command {
	written, err := scenario.Parse(f.Recipe, []byte(h.Subject.Stored.Written))
	if err != nil || len(written.Arms[0].Steps) != 1 {
		return nil
	}
	under := h.conditionOf(way)
	command := &Command{Text: testkind.Command(written.Arms[0].Steps[0].CommandArgs(), under.Tests(), under.Pins())}
	if command.Text == "" {
		return nil
	}
	for _, t := range h.loop.Trials(search.Request{Candidate: way, Purpose: search.Measure, Patient: true, Tentative: true}, FewestTrials, nil) {
		if command.Trials++; isLike(t, f) || pins.Has(t, f.Failure) {
			command.Failures++
		}
	}
	return lo.Ternary(2*command.Failures > command.Trials, command, nil)
}

// coverCauses names those that had a trial, and what was left out with its reason.
func (h *hunter) coverCauses(c *Coverage) {
	c.Causes, c.CausesLeftOut, c.PinsLeftOut = nil, nil, nil
	for i, queue := range h.queues {
		kind := string(queue.Kind())
		if queue.Ran() && (h.noRace == "" || !slices.Contains(causes[i].pins, pin.DataRace)) {
			c.Causes = append(c.Causes, kind)
		}
		if len(h.findings) == 0 && (!h.StatementsFirst || !h.quick) && (queue.Unfinished() || !queue.Begun() && !h.bench.Brief && (h.bench.Table != nil || h.bench.Python && causes[i].wait < 0)) {
			c.CausesLeftOut = append(c.CausesLeftOut, lo.Ternary(queue.Begun(), "some tries of ", "")+kind+", for want of time")
			c.PinsLeftOut = append(c.PinsLeftOut, causes[i].pins...)
		}
	}
	if h.noRace != "" {
		c.CausesLeftOut = append(c.CausesLeftOut, "the race detector, since "+lo.Ellipsis(h.noRace, 200))
	}
	if h.bench != nil {
		c.CausesLeftOut = append(c.CausesLeftOut, lo.Uniq(h.bench.Notes)...)
	}
}
