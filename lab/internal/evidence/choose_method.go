package evidence

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// methodPairs are the cells on which a method's answer rests, or nil for a run without such an answer.
func methodPairs(result *verdict.Result) []pair {
	cells := measured(slices.Concat(result.Cells, result.Staged))
	if found := hunt.Of(result); found != nil {
		return huntPairs(found, measured(result.Cells))
	}
	switch answer := result.Answer.(type) {
	case *compare.Comparison:
		if base, head, ratio := answer.TimedCells(); base != "" {
			return slowerFirst(byID(cells, base), byID(cells, head), ratio)
		}
		if compared, found := comparedPair(measured(result.Cells)); found {
			return []pair{compared}
		}
	case bisect.Answer:
		return bisectedPairs(answer.Bisect, cells)
	case sweep.Answer:
		return redPairs(answer.Sweep, cells)
	}
	return nil
}

func byID(cells []summary.Cell, ids ...string) *summary.Cell {
	for _, id := range ids {
		if at := slices.IndexFunc(cells, func(c summary.Cell) bool { return c.ID == id }); at >= 0 {
			return &cells[at]
		}
	}
	return nil
}

// slowerFirst is nil unless both cells ran, and were timed together.
func slowerFirst(first, second *summary.Cell, ratio paired.Ratio) []pair {
	if first == nil || second == nil || ratio.Rounds == 0 {
		return nil
	}
	if ratio.Ratio < 1 {
		first, second = second, first
	}
	slow, quick := float64(max(ratio.FirstMS, ratio.SecondMS)), float64(min(ratio.FirstMS, ratio.SecondMS))
	return []pair{{failing: *second, control: first, latency: ratio.Name, times: times{slow, quick, ratio.Tail, ratio.Moved(paired.DefaultMargin)}}}
}

func bisectedPairs(b *bisect.Bisection, cells []summary.Cell) []pair {
	earlier, later := b.CellsAround()
	before, after := byID(cells, earlier), byID(cells, later)
	switch {
	case b.Latency != nil:
		return slowerFirst(before, after, b.Latency.Ratio())
	case before == nil || after == nil:
		return nil
	case b.After.Rate() < b.Before.Rate():
		before, after = after, before
	}
	return []pair{{failing: *after, control: before, test: lo.FromPtr(b.Failure).Test}}
}

func huntPairs(found *hunt.Hunt, cells []summary.Cell) (pairs []pair) {
	for _, finding := range found.Findings {
		if failing, control := byID(cells, finding.Cell), byID(cells, finding.ControlCell); failing != nil && control != nil {
			pairs = append(pairs, pair{failing: *failing, control: control, test: lo.FromPtr(finding.Test)})
		}
	}
	// One recipe can break several tests.
	return lo.UniqBy(pairs, func(p pair) string { return p.failing.ID })
}

// redPairs set tonight's build against the baseline's own, as the confirmation ran them. A failure goes before a latency.
func redPairs(gate *sweep.Gate, cells []summary.Cell) (pairs []pair) {
	rates, latencies := lo.FilterReject(gate.Regressions(), func(move sweep.Move, _ int) bool { return move.Latency == "" })
	for _, move := range slices.Concat(rates, latencies) {
		if tonight := byID(cells, move.Cell+"#"+sweep.StageConfirm, move.Cell); tonight != nil {
			baseline := byID(cells, move.Cell+"#"+sweep.StageBaseline)
			slow, quick := cmp.Or(move.Again.Value, move.Tonight.Value), cmp.Or(move.Beside.Value, move.Stored.Value)
			timed := times{lo.FromPtrOr(slow, math.Inf(1)), lo.FromPtr(quick), move.Tail, true}
			pairs = append(pairs, pair{failing: *tonight, control: baseline, latency: move.Latency, times: timed, test: move.Test})
		}
	}
	return lo.UniqBy(pairs, func(p pair) string { return p.failing.ID })
}
