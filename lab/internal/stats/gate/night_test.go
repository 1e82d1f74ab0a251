package gate

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
)

// noise is a set of standard deviations: of the log odds for a rate, of the logarithm for a latency.
type noise struct{ night, cellNight, container, block, trial float64 }

// TestTenSweeps in lab/e2e/sweep prints a real host's noise on these scales.
var (
	rateNoise    = noise{night: 0.3, cellNight: 0.4, container: 0.5, block: 0.4}
	latencyNoise = noise{night: 0.1, cellNight: 0.1, container: 0.12, block: 0.1, trial: 0.35}
	// widestNoise matches the noisiest latency that was measured, a window of a millisecond.
	widestNoise = noise{night: 0.08, cellNight: 0.07, container: 0.07, block: 0.1, trial: 0.8}
	// overloadedNoise is the latencies' while other work swamps the host, more on some nights than on others.
	overloadedNoise = noise{night: 0.45, cellNight: 0.1, container: 0.12, block: 0.25, trial: 0.35}
)

const (
	simulatedCells = 100
	screenTrials   = 100
	screenBlock    = 10
)

// build is the truth about one cell in one build.
type build struct {
	rate, medianMS float64
	// tests are the rates of those that ever fail. A trial also fails when one of them does.
	tests []float64
	// slowShare is the share of trials whose window takes slowFactor times as long.
	slowShare float64
}

const slowFactor = 4

func testName(i int) string { return "Test" + strconv.Itoa(i) }

// shift is how far a night, a container or a block is from the truth.
type shift struct{ logOdds, logMS float64 }

type world struct {
	*rand.Rand
	latency noise
}

func (w world) shifted(from shift, rate, latency float64) shift {
	return shift{from.logOdds + rate*w.NormFloat64(), from.logMS + latency*w.NormFloat64()}
}

// night draws the host's state for each cell: a part that all share, and a part of its own.
func (w world) night() []shift {
	shared := w.shifted(shift{}, rateNoise.night, w.latency.night)
	cells := make([]shift, simulatedCells)
	for i := range cells {
		cells[i] = w.shifted(shared, rateNoise.cellNight, w.latency.cellNight)
	}
	return cells
}

// container runs blocks of a build in one fresh container.
func (w world) container(b build, night shift, blocks, size int) Sample {
	sample := Sample{Trials: blocks * size, Latency: map[string][]float64{}, Failed: map[string]int{}}
	container := w.shifted(night, rateNoise.container, w.latency.container)
	window, trial := make([]float64, 0, sample.Trials), make([]float64, 0, sample.Trials)
	for range blocks {
		block := w.shifted(container, rateNoise.block, w.latency.block)
		factor := math.Exp(block.logOdds)
		fails := func(rate float64) bool { return w.Float64() < rate*factor/(rate*factor+1-rate) }
		for range size {
			failed := fails(b.rate)
			for i, rate := range b.tests {
				if fails(rate) {
					failed = true
					sample.Failed[testName(i)]++
				}
			}
			if failed {
				sample.Failures++
			}
			window = append(window, b.medianMS*math.Exp(block.logMS+w.latency.trial*w.NormFloat64()))
			if b.slowShare > 0 && w.Float64() < b.slowShare {
				window[len(window)-1] *= slowFactor
			}
			trial = append(trial, 50*math.Exp(block.logMS+w.latency.trial*w.NormFloat64()))
		}
	}
	slices.Sort(window)
	slices.Sort(trial)
	sample.Latency["window"], sample.Latency["trial"] = window, trial
	return sample
}

// experiment is a kind of night. The first cell goes from before to after, and no other changes.
type experiment struct {
	// cells are simulated, of a sweep of simulatedCells. Power needs only the first.
	cells         int
	before, after build
	// suite is how many tests the first cell has. The sweep is then that cell alone.
	suite int
	// testsUnknown takes the tests out of the baseline, as in one of the first release.
	testsUnknown bool
	band         *Band
	latency      noise   // latencyNoise if not given
	hostSlowdown float64 // of every latency in both builds, as a logarithm
}

// usual gives the other cells rates like those of the built-in races' arms.
func usual(cell int) build {
	rates := []float64{0, 0, 0, 0, 0.01, 0.05, 0.2, 0.5, 0.95, 1}
	return build{rate: rates[cell%len(rates)], medianMS: []float64{0.7, 10, 90}[cell%3]}
}

// accept makes a night's screen the baseline.
func accept(sample Sample) Sample {
	sample.Tails = map[string]float64{}
	for name, values := range sample.Latency {
		sample.Latency[name], sample.Tails[name] = Thin(values), Tail(values)
	}
	return sample
}

// measuresPerCell are a rate, two medians and two tails.
const measuresPerCell = 5

// sweep accepts one night as the baseline and runs the next through Judge and Next, as a real sweep does.
func (w world) sweep(e experiment) (suspects []Suspect, rounds, trials int) {
	accepted, tonight := w.night(), w.night()
	cells, size := make([]*Cell, e.cells), Size{Measures: measuresPerCell * simulatedCells}
	if e.suite > 0 {
		size = Size{Measures: measuresPerCell + e.suite, Shards: 1}
	}
	for i := range cells {
		before, after := usual(i), usual(i)
		if i == 0 {
			before, after = e.before, e.after
		}
		tonight[i].logMS += e.hostSlowdown
		cell := &Cell{ID: fmt.Sprint(i), Band: e.band}
		cell.Stored = accept(w.container(before, accepted[i], screenTrials/screenBlock, screenBlock))
		if e.testsUnknown {
			cell.Stored.Failed = nil
		}
		cell.Tonight = w.container(after, tonight[i], screenTrials/screenBlock, screenBlock)
		// Each cell is judged alone, as if another were the clearest. That gives it no fewer rounds, at a hundredth of the cost.
		next := func() []Suspect { return Next(Judge(CurrentRule, []*Cell{cell}, size)) }
		for pending := next(); len(pending) > 0; pending = next() {
			each := pending[0].RoundSize(screenTrials)
			round := Round{Tonight: w.container(after, tonight[i], 1, each)}
			if e.band == nil {
				round.Baseline = w.container(before, tonight[i], 1, each)
			}
			trials += round.Tonight.Trials + round.Baseline.Trials
			cell.Rounds = append(cell.Rounds, round)
		}
		rounds += len(cell.Rounds)
		cells[i] = cell
	}
	if e.cells == simulatedCells {
		size.Shards = 1
	}
	return Judge(CurrentRule, cells, size), rounds, trials
}

// outcome counts nights.
type outcome struct{ nights, falseRed, caught, inconclusive, rounds, trials int }

func simulate(seed uint64, nights int, e experiment) outcome {
	w := world{rand.New(rand.NewPCG(seed, 0)), cmp.Or(e.latency, latencyNoise)}
	o := outcome{nights: nights}
	for range nights {
		suspects, rounds, trials := w.sweep(e)
		o.rounds, o.trials = o.rounds+rounds, o.trials+trials
		planted := func(s Suspect) bool {
			if s.Test != "" {
				return s.Test == testName(len(e.before.tests))
			}
			return s.Cell.ID == "0" && (s.Measure == Rate && e.after.rate > e.before.rate ||
				s.Measure.Latency == "window" && (e.after.medianMS > e.before.medianMS || e.after.slowShare > e.before.slowShare))
		}
		// A test that begins to fail truly raises its cell's rate too.
		follows := func(s Suspect) bool {
			return s.Test == "" && s.Measure == Rate && len(e.after.tests) > len(e.before.tests)
		}
		if slices.ContainsFunc(suspects, func(s Suspect) bool { return s.Red() && planted(s) }) {
			o.caught++
		}
		if slices.ContainsFunc(suspects, func(s Suspect) bool { return s.Red() && !planted(s) && !follows(s) }) {
			o.falseRed++
		}
		if slices.ContainsFunc(suspects, func(s Suspect) bool { return s.Worse && s.Status == OutsideBand }) && !slices.ContainsFunc(suspects, Suspect.Red) {
			o.inconclusive++
		}
	}
	return o
}
