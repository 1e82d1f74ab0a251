package compare

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/stats"
)

const (
	// fixedRatio is what a median must be shown to have fallen under for fixed, as a rate must.
	fixedRatio = 0.25
	// unaskedRounds is the most that a latency gets which nobody asked about.
	unaskedRounds = 16
)

// latencies compares every latency. Those that were not asked about share one error rate.
func (r Rule) latencies(base, head *experiment.CellTally, alpha float64) (ratios []paired.Ratio) {
	names := paired.LatencyNames(base, head)
	for _, name := range lo.Uniq(lo.Compact(append([]string{r.Measure}, names...))) {
		own := alpha
		if name != r.Measure {
			own /= float64(len(names))
		}
		timing := paired.TimingOf(name, base, head)
		if passes, enough := timing.Passes(base, head); enough {
			timing = passes
		}
		ratios = append(ratios, timing.Ratio(base, head, own, r.Sequential))
	}
	return ratios
}

func (c Contrast) latency(name string) paired.Ratio {
	return lo.FindOrElse(c.Latencies, paired.Ratio{}, func(ratio paired.Ratio) bool { return ratio.Name == name })
}

func (r Rule) latencyChange(ratio paired.Ratio) Change {
	switch moved := ratio.Moved(r.Margin); {
	case moved && r.SameBuild, ratio.Within(r.Margin):
		return Unchanged
	case !moved:
		return Inconclusive
	case ratio.Ratio > 1:
		return Regressed
	case ratio.High < fixedRatio:
		return Fixed
	}
	return Improved
}

// latencySettled lets a head that is improved run on while it looks fixed.
func (r Rule) latencySettled(c Contrast) bool {
	return c.Verdict != Inconclusive && (c.Verdict != Improved || c.latency(r.Measure).Ratio >= fixedRatio)
}

// leastGain is the verdict on a latency over conditions of which none regressed.
func leastGain(contrasts []Contrast) Change {
	for _, change := range []Change{Inconclusive, Improved, Fixed, Unchanged} {
		if anyContrast(contrasts, change) {
			return change
		}
	}
	return Inconclusive
}

func (r Rule) worthMoreRounds(ratio paired.Ratio) bool {
	return ratio.Fold() > 1+r.Margin && ratio.Direction() == 0 && ratio.Rounds < unaskedRounds
}

// latencyGaps asks that both arms have the latency, under the same delays.
func (r Rule) latencyGaps(c Contrast, base, head *experiment.CellTally) (gaps []verdict.Gap) {
	timing := c.latency(r.Measure).Timing
	if len(timing.Values(base)) == 0 {
		gaps = append(gaps, timing.Unobserved(base))
		gaps[0].Cell = c.BaseCell
	} else if len(timing.Values(head)) == 0 {
		gaps = append(gaps, timing.Unobserved(head))
	}
	if timing.OfFailures && c.Better() {
		gaps = append(gaps, verdict.Gap{Latency: r.Measure, Why: verdict.Unobserved, Text: "too few trials passed to be timed, and to fail sooner is no gain"})
	}
	if c.HoldLost && c.Verdict != Inconclusive {
		gaps = append(gaps, verdict.NeverFired("a hold"))
	}
	return gaps
}

// neverMeasured reports whether there were enough trials to give up on a latency that an arm lacks.
func (r Rule) neverMeasured(c Contrast) bool {
	unobserved := slices.ContainsFunc(c.Gaps, func(gap verdict.Gap) bool { return gap.Why == verdict.Unobserved })
	return r.Measure != "" && unobserved && c.Base.Trials >= r.TrialsToMiss()
}

// moreFailures keeps a head that may fail more from being good news for its speed.
func (r Rule) moreFailures(c Contrast) []verdict.Gap {
	if r.SameBuild || stats.FisherGreater(c.Head.NotPassed(), c.Head.Trials, c.Base.NotPassed(), c.Base.Trials) > stats.Alpha {
		return nil
	}
	text := fmt.Sprintf("%d of %d trials failed, against %d of %d in the base", c.Head.NotPassed(), c.Head.Trials, c.Base.NotPassed(), c.Base.Trials)
	return []verdict.Gap{{Why: verdict.NewFailure, Text: text}}
}

func (c *Comparison) moved(ratio paired.Ratio) bool {
	return !c.Asked.SameBuild && ratio.Moved(c.Asked.Margin)
}

// widestMove finds the latency that moved most, other than the one that was asked about.
func (c *Comparison) widestMove() (under Contrast, widest paired.Ratio, found bool) {
	for _, contrast := range c.Contrasts {
		for _, ratio := range contrast.Latencies {
			if ratio.Name != c.Measure && c.moved(ratio) && ratio.Fold() > widest.Fold() {
				under, widest, found = contrast, ratio, true
			}
		}
	}
	return under, widest, found
}

// TimedCells gives the cells and the latency that the comparison is about. The cells are empty if it is about failures.
func (c *Comparison) TimedCells() (base, head string, latency paired.Ratio) {
	if c.Measure != "" && len(c.Contrasts) > 0 {
		if telling := tellingContrast(c); !telling.FailsMore && telling.latency(c.Measure).Rounds > 0 {
			return telling.BaseCell, telling.HeadCell, telling.latency(c.Measure)
		}
	}
	failed := slices.ContainsFunc(c.Contrasts, func(x Contrast) bool { return x.Base.Failures+x.Head.Failures > 0 })
	if under, ratio, moved := c.widestMove(); moved && !failed && len(c.Breaks) == 0 {
		return under.BaseCell, under.HeadCell, ratio
	}
	return "", "", paired.Ratio{}
}

// unaskedMove is a sentence for a comparison of failures in which a latency moved.
func (c *Comparison) unaskedMove() []string {
	under, ratio, found := c.widestMove()
	if !found || c.Measure != "" {
		return nil
	}
	text := "A latency moved: " + ratio.Move()
	if len(c.Contrasts) > 1 {
		text += " under " + under.Condition.String()
	}
	return []string{text + "."}
}

// latencyParts is a table of the latency that was asked about, and of any other that moved.
func latencyParts(r judged, l view.Layout) []page.Part {
	table := page.Table{Header: []string{"condition", "median of", "base", "head", "ratio (95%)", "verdict"}}
	for _, c := range r.Contrasts {
		for _, ratio := range c.Latencies {
			change := string(c.Verdict)
			if ratio.Name != r.Measure || c.FailsMore {
				change = map[int]string{1: "slower", -1: "faster"}[ratio.Direction()]
			}
			if ratio.Name == r.Measure || r.moved(ratio) {
				row := []string{l.ConditionLabel(c.Condition), ratio.Name, ratio.FirstMS.Millis(), ratio.SecondMS.Millis(), ratio.Text(), change}
				table.Rows = append(table.Rows, row)
			}
		}
	}
	if len(table.Rows) == 0 {
		return nil
	}
	if len(r.Contrasts) == 1 {
		table.Header = table.Header[1:]
		for i, row := range table.Rows {
			table.Rows[i] = row[1:]
		}
	}
	return []page.Part{table}
}
