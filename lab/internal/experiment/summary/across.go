package summary

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
)

// Total sums the counts of cells. It has no rate, since the cells' rates can differ.
func Total(cells []Cell) (total Counts) {
	for _, cell := range cells {
		total.add(cell.Counts)
	}
	return total
}

func (c *Counts) add(other Counts) {
	c.Trials += other.Trials
	c.Failures += other.Failures
	c.Masked += other.Masked
	c.OtherFailures += other.OtherFailures
}

// Failure is a signature over several cells.
type Failure struct {
	Signature
	Arms  []string
	Other bool // it missed --match
}

// Failures joins the signatures of cells, the most frequent first, and those that missed --match after the rest.
func Failures(cells []Cell) []Failure {
	var merged []Failure
	for _, cell := range cells {
		earlier := len(merged) // a cell's own signatures are apart already
		for i, signature := range slices.Concat(cell.Signatures, cell.OtherSignatures) {
			other := i >= len(cell.Signatures)
			at := slices.IndexFunc(merged[:earlier], func(f Failure) bool { return f.Other == other && f.same(signature) })
			if at < 0 {
				first := Signature{Text: signature.Text, Failure: signature.Failure, Named: map[string]int{}}
				at, merged = len(merged), append(merged, Failure{Signature: first, Other: other})
			}
			merged[at].add(signature, cell.Arm)
		}
	}
	placeTwins(merged)
	rank := func(f Failure) int { return lo.If(f.Text == Overflow, 2).ElseIf(f.Other, 1).Else(0) }
	slices.SortStableFunc(merged, func(a, b Failure) int { return cmp.Or(rank(a)-rank(b), b.Count-a.Count) })
	return merged
}

func (f *Failure) add(signature Signature, arm string) {
	f.Count, f.Output, f.Arms = f.Count+signature.Count, cmp.Or(f.Output, signature.Output), lo.Union(f.Arms, []string{arm})
	for outcome, count := range signature.Named {
		f.Named[outcome] += count
	}
}

// placeTwins adds its line to each failure that reads like another.
func placeTwins(failures []Failure) {
	alike := lo.CountValuesBy(failures, func(f Failure) string { return f.Text })
	for i, f := range failures {
		if alike[f.Text] > 1 && f.Failure != nil && len(f.Failure.Frames) > 0 {
			failures[i].Text += fmt.Sprintf(" (at %s:%d)", f.Failure.Frames[0].File, f.Failure.Frames[0].Line)
		}
	}
}

// TestTotal is one test over several cells.
type TestTotal struct {
	Counts
	Worst Test // in the cell where it failed most often
	Where *Cell
}

// FailedTests lists the tests that failed, the most frequent first, and counts all that have a name.
func FailedTests(cells []Cell) (failed []*TestTotal, named int) {
	totals := map[string]*TestTotal{}
	for i, cell := range cells {
		for _, test := range cell.Tests {
			total := entry(totals, test.Name)
			total.add(test.Counts)
			if test.Failures > 0 && (total.Where == nil || *test.Rate > *total.Worst.Rate) {
				total.Worst, total.Where = test, &cells[i]
			}
		}
	}
	failed = lo.FilterValues(totals, func(_ string, t *TestTotal) bool { return t.Failures > 0 })
	slices.SortFunc(failed, func(a, b *TestTotal) int {
		return cmp.Or(b.Failures-a.Failures, cmp.Compare(a.Worst.Name, b.Worst.Name))
	})
	return failed, len(totals)
}

// Ended says when failures ended: early, as a wrong result does, or at a time limit, as a starved
// or hung trial does.
type Ended struct {
	Early          int      `json:"early"`
	AtLimit        int      `json:"at_limit"`
	Stuck          int      `json:"stuck,omitempty"` // of either kind, those known to be hangs
	SlowestEarlyMS *float64 `json:"slowest_early_ms"`
	LimitMS        float64  `json:"limit_ms"` // the trial's; a poll can have a shorter one
	// SuggestsOrdering says that several failures all ended far from the limit, so starvation is
	// unlikely, and that a cell both failed and passed, so it is no plain bug.
	SuggestsOrdering bool `json:"suggests_ordering"`
}

// EndedOver is when the failures of several cells ended. The limit is that of the slowest early one.
func EndedOver(cells []Cell) (all Ended) {
	for _, cell := range cells {
		all.add(lo.FromPtr(cell.Ended))
	}
	// A cell that always fails beside one that never does is a plain bug of its condition.
	passed := lo.SomeBy(cells, func(c Cell) bool { return c.Failures > 0 && c.Trials > c.Failures+c.OtherFailures })
	started := lo.NoneBy(cells, func(c Cell) bool { return c.Unstarted > 0 })
	all.SuggestsOrdering = passed && started && all.Early > 1 && all.AtLimit+all.Stuck == 0 && *all.SlowestEarlyMS <= all.LimitMS/2
	return all
}

func (e *Ended) add(other Ended) {
	e.Early += other.Early
	e.AtLimit += other.AtLimit
	e.Stuck += other.Stuck
	if other.SlowestEarlyMS != nil && *other.SlowestEarlyMS >= lo.FromPtr(e.SlowestEarlyMS) {
		e.SlowestEarlyMS, e.LimitMS = other.SlowestEarlyMS, other.LimitMS
	}
}
