package hunt

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt/place"
	"github.com/racelab/racelab/lab/internal/store"
)

// A queue is one line of the search. Queues take turns by the time that they have had.
type queue struct {
	spent time.Duration // starts above zero for a queue that is to wait for the others
	// Each step is called until it says that it has no more to do.
	steps []step
}

type step func() (more bool)

func (q *queue) turn() (more bool) {
	if !q.steps[0]() {
		q.steps = q.steps[1:]
	}
	return len(q.steps) > 0
}

func once(do func()) step {
	return func() bool {
		do()
		return false
	}
}

// allMixtures is the key in Tried of a search that got to the end of them.
const allMixtures = "mixtures"

// likeliest is how many places get a second look, and meet in mixtures.
const likeliest = 24

// queues puts short holds first. They are the quickest to try, and a race that a short hold shows is
// the one that a real stall is likeliest to lose.
func (h *hunter) queues() []*queue {
	var ofCalls []*place.Place
	watch := sync.OnceFunc(func() { ofCalls = h.watchCalls() })
	ofStatements := h.traceStatements()
	if slices.ContainsFunc(h.First, wire.Hold.OnCall) || len(ofStatements) == 0 {
		watch()
	}
	short, medium := h.shortHold(), roundLength(h.MaxHold*3/10)
	unit := max(time.Second, 4*h.typical)
	after := func(units time.Duration, steps ...step) *queue { return &queue{units * unit, steps} }

	beforeCPUs := 4 * max(h.width(), 2)
	groups := sync.OnceValue(func() []change { return h.groups(ofCalls, h.MaxHold) })
	callsAndCPUs := []step{
		once(watch),
		h.trying(func() []change { return lo.Slice(groups(), 0, beforeCPUs) }),
		once(func() { h.tryCPUs(glance) }),
		h.trying(func() []change { return lo.Drop(groups(), beforeCPUs) }),
		h.trying(func() []change { return h.secondLooks(groups(), h.MaxHold/10) }),
		once(func() { h.tryCPUs(longLook) }),
	}
	mixtures := func(places *[]*place.Place, length time.Duration) []step {
		return []step{
			h.trying(func() []change { return h.mixtures(*places, length) }),
			once(func() { h.answer.Tried = append(h.answer.Tried, allMixtures) }),
		}
	}
	first := after(-longestBudget/unit, h.trying(h.favourites))
	if len(ofStatements) == 0 {
		return []*queue{first, after(0, append(callsAndCPUs, mixtures(&ofCalls, h.MaxHold)...)...)}
	}
	pass := func(length time.Duration) []step {
		groups := sync.OnceValue(func() []change { return h.groups(ofStatements, length) })
		return []step{h.trying(groups), h.trying(func() []change { return h.secondLooks(groups(), 0) })}
	}
	return []*queue{
		first, after(0, pass(short)...), after(3, pass(medium)...), after(6, pass(h.MaxHold)...), after(6, callsAndCPUs...),
		after(6, mixtures(&ofStatements, medium)...),
	}
}

func (h *hunter) shortHold() time.Duration { return roundLength(h.MaxHold / 25) }

// favourites are the places that Options.First reaches, and then the other statements of their functions.
func (h *hunter) favourites() (changes []change) {
	var near []change
	for _, hold := range h.First {
		length := lo.Clamp(hold.For, h.shortHold(), h.MaxHold)
		var aim wire.Aim
		if hold.OnStatement() && h.Subject.Statements != nil {
			aim, _ = h.Subject.Statements.Aim(hold) // one that is gone reaches nothing
		}
		reached := lo.Keyify(lo.Map(aim.Statements, func(id, _ int) wire.Site { return h.Subject.Statements.Statements[id].Site }))
		own, others := lo.FilterReject(h.places, func(p *place.Place, _ int) bool {
			return lo.HasKey(reached, p.Hold.At) || hold.OnCall() && p.Hold.OnCall() && h.calls.Reaches(hold, p)
		})
		if hold.Kind == 0 {
			changes = append(changes, h.groups(own, length)...)
			near = append(near, h.groups(lo.Filter(others, func(p *place.Place, _ int) bool { return hold.At.Func != "" && p.Hold.At.Func == hold.At.Func }), length)...)
		} else {
			near = append(near, h.groups(lo.Slice(own, 0, 4*likeliest), length)...)
		}
	}
	return append(changes, near...)
}

// groups packs places into trials, likeliest first. Holds add up, so sharing a trial only
// saves the command's own time, and is not worth its risks for a quick command.
func (h *hunter) groups(places []*place.Place, length time.Duration) (groups []change) {
	// Holds that are shorter than the longest stay below a second in all, which many tests allow.
	room := lo.Ternary(length < h.MaxHold, h.maxTotal*2/5, h.maxTotal)
	share := lo.Ternary(2*h.typical < length, length, min(length+4*h.typical, room))
	var open []int // groups with room for more
	for _, p := range places {
		own := holding(length, p)
		if h.skips(keyOf(p, length)) {
			h.held[p] = true
			continue
		}
		if length < h.MaxHold && h.delay(own) > max(room, length) {
			continue
		}
		i, found := lo.Find(open, func(i int) bool {
			return h.delay(groups[i])+h.delay(own) <= share && !slices.ContainsFunc(groups[i].picks, func(q pick) bool { return canMask(p, q.Place, length) })
		})
		if !found {
			i, groups, open = len(groups), append(groups, change{length: length}), append(open, len(groups))
		}
		if groups[i].picks = append(groups[i].picks, own.picks...); h.delay(groups[i])+length > share {
			open = lo.Without(open, i)
		}
	}
	return groups
}

// canMask reports whether one hold could delay the observer of the other, and so hide its race.
// Holds on one thread cannot, nor can two so far apart that the first is over before the second.
func canMask(p, q *place.Place, length time.Duration) bool {
	return p.Task != q.Task && (p.At-q.At).Abs() < 2*length || p.Hold.OnStatement() && p.Hold.At == q.Hold.At
}

func (h *hunter) skips(key string) bool { return h.Skip != nil && h.Skip(key) }

// keyOf names a try in a way that outlasts moved lines.
func keyOf(p *place.Place, length time.Duration) string {
	hold := p.Hold
	hold.At.Line, hold.Of, hold.For = 0, 0, length
	return hold.String()
}

// secondLooks tries alone what did not fire in its group, or could have been masked there. Given a
// length, it tries the likeliest places that briefly too: a window can close again before a long hold ends.
func (h *hunter) secondLooks(groups []change, brief time.Duration) (changes []change) {
	var places []*place.Place
	shared := map[*place.Place]bool{}
	for _, group := range groups {
		for _, p := range group.picks {
			places, shared[p.Place] = append(places, p.Place), len(group.picks) > 1
		}
	}
	slices.SortStableFunc(places, func(a, b *place.Place) int { return cmp.Compare(b.Score, a.Score) })
	for i, p := range places {
		if shared[p] && (i < likeliest || !h.held[p]) || i < likeliest && !h.held[p] {
			changes = append(changes, holding(groups[0].length, p))
		}
	}
	for _, p := range lo.Slice(places, 0, likeliest*count(brief > 0)) {
		changes = append(changes, holding(roundLength(brief), p))
	}
	return changes
}

// mixtures are for races in which both sides must be late, one by more than the other. Each has holds
// of three lengths on more than one task. Some are built on a hold that has already failed now and then.
func (h *hunter) mixtures(places []*place.Place, length time.Duration) (changes []change) {
	const most = 400
	if h.skips(allMixtures) {
		return nil
	}
	places = lo.Slice(lo.Filter(places, func(p *place.Place, _ int) bool { return p.Times == 0 }), 0, 2*likeliest)
	seeds := lo.FilterMap(h.weak, func(l *lead, _ int) (*place.Place, bool) { return l.main().Place, len(l.picks) > 0 })
	seen := map[string]bool{}
	for range min(len(places)*len(places), lo.Ternary(length < h.MaxHold, most, most/8)) {
		var chosen []*place.Place
		if len(seeds) > 0 && h.lab.Random.IntN(2) == 0 {
			chosen = append(chosen, seeds[h.lab.Random.IntN(len(seeds))])
		}
		for len(chosen) < 3 {
			skew := h.lab.Random.Float64() // its square favours the likelier places
			chosen = append(chosen, places[int(skew*skew*float64(len(places)))])
		}
		chosen = lo.UniqBy(chosen, func(p *place.Place) wire.Hold {
			return lo.Ternary(p.Hold.OnCall(), p.Hold, wire.Hold{At: p.Hold.At, First: p.Hold.First})
		})
		c := holding(length, chosen...)
		for i, shorter := range h.lab.Random.Perm(len(chosen)) {
			c.picks[i].share = []float64{1, 0.3, 0.1}[shorter]
		}
		if name := h.nameOf(c); !seen[name] && slices.ContainsFunc(chosen, func(p *place.Place) bool { return p.Task != chosen[0].Task }) {
			seen[name], changes = true, append(changes, c)
		}
	}
	return changes
}

// trying is the step that works through a list of changes, which is made when its first turn comes.
func (h *hunter) trying(list func() []change) step {
	list, done := sync.OnceValue(list), 0
	return func() bool {
		if done < len(list()) {
			done += h.tryHolds(list()[done:])
		}
		return done < len(list())
	}
}

// tryHolds runs changes, several at once, until one fails or the turn is over. It says how many it tried.
func (h *hunter) tryHolds(changes []change) int {
	const mostInTurn = 200
	h.notef("%d of %d places tried; next: %s", len(h.held), len(h.places), changes[0].with(changes[0].picks[0]).when())
	turn, earlier := h.budget.Part(max(1500*time.Millisecond, 3*h.typical)), len(h.suspects)
	enough := func(r experiment.Result) bool {
		return turn.Spent() || r.Status != store.Pass && h.answer.Plain.Failures == 0
	}
	results := h.runAll(crowd{size: h.width(), enough: enough}, oneOfEach(stageSearch, lo.Slice(changes, 0, mostInTurn))...)
	for i, trials := range results {
		for _, t := range trials {
			h.noteTry(changes[i], t)
		}
	}
	// The failure that was seen with no help is the one to explain. A place that comes only once is hit
	// in every trial, and still after the code has changed.
	slices.SortStableFunc(h.suspects[earlier:], func(a, b *lead) int {
		isOwn := func(l *lead) int { return count(l.failureKey() == h.ownFailure(l.test).Key()) }
		return cmp.Or(isOwn(b)-isOwn(a), count(a.picks[0].Repeats)-count(b.picks[0].Repeats))
	})
	return len(results)
}

func (h *hunter) noteTry(c change, t trial) {
	for i, p := range c.picks {
		h.held[p.Place] = h.held[p.Place] || i < len(t.Held) && t.Held[i] > 0
		if t.Status == store.Pass && lo.EveryBy(c.picks, func(p pick) bool { return p.share == 1 }) {
			h.answer.Tried = append(h.answer.Tried, keyOf(p.Place, c.length))
		}
	}
	if !t.fired() {
		return
	}
	if t.stalled {
		h.stalls = append(h.stalls, c)
	}
	for _, test := range t.broken {
		if h.canBlame(c, test) {
			h.suspects = append(h.suspects, &lead{change: c, test: test, trials: []trial{t}})
		}
	}
}
