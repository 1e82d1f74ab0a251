package hunt

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// A line is one statement of a made-up Go test.
type line struct {
	text  string
	kind  wire.Kind
	takes time.Duration
	often time.Duration // it takes this much longer in half the trials
	after string        // it blocks until that line has run
	cases []string      // of a select, whose first is ready at once and whose second when the line of after has run
}

// ran says when each line ran, and which case each select took.
type ran struct {
	at    map[string]time.Duration
	took  map[string]string
	toss  bool // true in every second trial of a condition
	quick bool
}

func (r ran) before(a, b string) bool { return r.at[a] < r.at[b] }

// A program is goroutines that run side by side on a virtual clock.
type program struct {
	goroutines   [][]line
	fails, hangs func(ran) bool
	says         func(ran) string // the signature of its failure
	slowedBy     func(ran) time.Duration
	revisits     int // how often a statement comes again once it has been held
	options      Options
	skips        bool // its runtime can skip idle time
	forks        bool
	walksMap     bool // whose order decides the toss
	onTrial      func(sim.Request)

	mu     sync.Mutex
	table  wire.Table
	tosses map[string]int // by condition, so that the order of trials that run together does not matter
	took   time.Duration
}

func filler(name string, count int) []line {
	return lo.Times(count, func(i int) line { return line{text: name + strconv.Itoa(i) + "()", kind: wire.KindCall} })
}

func (p *program) build(made *plan.Subject, _ plan.Source) error {
	if made.Statements = &p.table; len(p.table.Statements) > 0 {
		return nil
	}
	for g, lines := range p.goroutines {
		for _, l := range lines {
			id := len(p.table.Statements)
			s := wire.Statement{ID: id, Kind: l.kind, Site: wire.Site{File: "a_test.go", Line: id + 1, Func: "f" + strconv.Itoa(g), Text: l.text}}
			s.Cases = lo.Map(l.cases, func(text string, _ int) wire.Case { return wire.Case{Text: text, Steerable: true} })
			p.table.Statements = append(p.table.Statements, s)
		}
	}
	p.table.Index()
	return nil
}

// schedule is repeated until the goroutines that wait for each other have settled.
func (p *program) schedule(holds []wire.Hold, r ran) (*wire.Trace, []int) {
	trace, fired, id := &wire.Trace{Counts: map[int]int{}}, make([]int, len(holds)), 0
	for g, lines := range p.goroutines {
		trace.Goroutines = append(trace.Goroutines, wire.Goroutine{ID: g + 1, Creator: lo.Ternary(g == 0, "testing.(*T).Run", "a.f0")})
		now := r.at["go f"+strconv.Itoa(g)+"()"]
		for _, l := range lines {
			hit, prefers := wire.Hit{Statement: id, Goroutine: g, At: now, Nth: 1}, ""
			for i, hold := range holds {
				if hold.At.Text != l.text {
					continue
				}
				if fired[i], prefers = 1, hold.Case; hold.Until.Text != "" {
					hold.For = lo.Clamp(r.at[hold.Until.Text]-now, 0, hold.For)
				}
				hit.Held, now = hit.Held+hold.For, now+hold.For
			}
			if len(l.cases) > 0 {
				hit.Case = 1 + count(now > r.at[l.after] && (prefers == l.cases[1] || prefers == "" && r.toss))
				r.took[l.text] = l.cases[hit.Case-1]
			} else {
				now = max(now, r.at[l.after])
			}
			now += l.takes + l.often*time.Duration(count(!r.toss)) + 10*time.Microsecond
			r.at[l.text], trace.Counts[id], trace.Hits, id = now, 1, append(trace.Hits, hit), id+1
		}
	}
	slices.SortStableFunc(trace.Hits, func(a, b wire.Hit) int { return int(a.At - b.At) })
	return trace, fired
}

func (p *program) trial(request sim.Request) (experiment.Result, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	name := fmt.Sprint(withHolds(request.Block).Condition, request.Skipping != nil)
	p.tosses[name]++
	r, holds := ran{map[string]time.Duration{}, map[string]string{}, p.tosses[name]%2 == 1, false}, request.AllHolds()
	skipping, given := request.Skipping, len(holds)
	if skipping != nil && p.skips {
		holds = p.quickly(holds, skipping.Schedule)
	}
	r.quick = skipping != nil && p.skips
	if seed, pinned := wire.FindPin(request.Cell.Condition.Pins(), pin.MapOrder); pinned && p.walksMap {
		r.toss = seed.Number()%2 == 1
	}
	if p.onTrial != nil {
		p.onTrial(request)
	}
	for range 4 {
		p.schedule(holds, r)
	}
	result := sim.FailIf(p.fails != nil && p.fails(r))
	if result.Status == store.Fail && p.says != nil {
		result.Signature = p.says(r)
	}
	result.Trace, result.Held = p.schedule(holds, r)
	took := 5*time.Millisecond + lo.Max(lo.Values(r.at))
	var heldAgain time.Duration
	for i, hold := range holds {
		if hold.First == 0 && result.Held[i] > 0 {
			result.Held[i] += p.revisits
			heldAgain = min(heldAgain+time.Duration(p.revisits)*hold.For, max(hold.Total-took, 0))
		}
	}
	took += heldAgain
	if p.slowedBy != nil {
		took += p.slowedBy(r)
	}
	limit := request.Cell.Timeout()
	if r.quick {
		limit = skipping.Limit
	}
	stuck := p.hangs != nil && p.hangs(r) || took > limit
	if stuck {
		result.Status, result.TimedOut, result.Signature, took = store.Fail, true, "stuck", limit
		result.Hang = &wire.Hang{Stacks: "goroutine 1 [chan send]"}
	}
	if result.MS = wire.Milliseconds(took); r.quick {
		const busy = 5 * time.Millisecond
		result.MS, result.Skipping = wire.Milliseconds(busy), &wire.Skipped{Time: took - busy, Works: true, Forked: p.forks, OutOfTime: stuck}
		for _, hold := range holds[given:] {
			result.Skipping.Steps = append(result.Skipping.Steps, wire.Hit{Statement: hold.At.Line - 1, Nth: 1, Held: hold.Total})
		}
	}
	if p.walksMap && request.Cell.Condition.Pinned(pin.Watch) {
		result.Events = []pin.Event{{Kind: pin.MapOrder}}
	}
	result.Held = result.Held[:given]
	return result, nil
}

// quickly adds the holds that a schedule draws. A lazy hold outlasts the others' work, and none of their sleeps.
func (p *program) quickly(holds []wire.Hold, schedule *wire.Schedule) []wire.Hold {
	for _, s := range p.table.Statements {
		if schedule == nil || len(schedule.Only) > 0 && !slices.Contains(schedule.Only, s.ID) || slices.Contains(schedule.Except, s.ID) {
			continue
		}
		if random := rand.New(rand.NewPCG(schedule.Seed, uint64(s.ID))); random.IntN(max(schedule.Odds, len(p.table.Statements)/6)) == 0 {
			length := lo.Ternary(random.IntN(3) == 0 && schedule.Sleep > 0, schedule.Sleep, time.Microsecond)
			holds = append(holds, wire.Hold{At: s.Site, For: length, Total: length})
		}
	}
	for i, hold := range holds {
		if 0 < hold.For && hold.For < hook.ShortestSleep {
			holds[i].For = 10*time.Microsecond*time.Duration(len(p.table.Statements)) + hold.For
		}
	}
	return holds
}

func (p *program) skipping(skips bool) *program {
	p.skips = skips
	return p
}

func (p *program) hunt(t *testing.T) (answer *Hunt) {
	t.Helper()
	p.tosses = map[string]int{}
	synctest.Test(t, func(t *testing.T) {
		backend := sim.New(1)
		backend.Script, backend.Build, backend.Sleeps, backend.TrialCPU = p.trial, p.build, true, 5*time.Millisecond
		e, o, started := experiment.New(backend, experiment.Options{}), p.options, time.Now()
		require.NoError(t, Begin(context.Background(), e, scenario.ForCommand([]string{"test"}), &o))
		var err error
		answer, err = Search(context.Background(), e, o)
		require.NoError(t, err)
		p.took = time.Since(started)
	})
	return answer
}

func (p *program) finding(t *testing.T) Finding {
	t.Helper()
	answer := p.hunt(t)
	require.Len(t, answer.Findings, 1)
	require.Equal(t, store.Score{Failures: 20, Trials: 20}, answer.Findings[0].Under, answer.Findings[0].Cause)
	return answer.Findings[0]
}
