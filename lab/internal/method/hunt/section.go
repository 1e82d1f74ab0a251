package hunt

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/plot"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/plots"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/pins"
)

// FindingParts is a finding's section. The number tells its figure from those of the others.
func FindingParts(r *verdict.Result, f Finding, number int) []page.Part {
	rate := func(t store.Score) string { return page.Rate(summary.Count(t.Failures, t.Trials, false)) }
	parts := append(Opening(r, f), Cause(f))
	if !f.Confirmed {
		parts = append(parts, page.Warning("The hunt ended before this was confirmed, and the trials that chose it flatter it. Run the recipe to measure it."))
	}
	// On a terminal, the opening says enough of statements.
	parts = append(parts, page.Either{Document: []page.Part{lanes(f)}, Terminal: lo.Ternary(f.Late == nil, []page.Part{lanes(f)}, nil)})
	parts = append(parts, page.Either{Terminal: []page.Part{facts(f)}, Document: append([]page.Part{append(facts(f), "condition: "+f.Condition)}, sourceParts(f)...)})
	if f.Confirmed {
		parts = append(parts, page.Either{Document: []page.Part{page.Table{Header: []string{"fresh trials", "failures/trials and rate (95% interval)"}, Rows: [][]string{
			{"under the recipe", rate(f.Under)}, {"control", rate(f.Control)},
		}}}})
	}
	if f.Stacks != "" {
		parts = append(parts, page.Code{Caption: "Where it was stuck:", Text: f.Stacks})
	}
	if f.Patch != nil {
		parts = append(parts, page.Patch{Text: f.Patch.Text, Caption: f.PatchSentence() + " It is in " + f.Patch.File + ", for git apply:"})
	}
	if f.Command != nil {
		parts = append(parts, page.Code{Caption: "This shows it without racelab, and failed " + f.Command.Fraction() + ":", Text: f.Command.Text})
	}
	if len(f.Curve) > 1 {
		parts = append(parts, curveFigure(f, number))
	}
	return append(parts, page.Code{Caption: "To repeat it:", Text: cmdline.Line("run", f.Recipe) + "\n" + cmdline.Under(r.Stored, f.Recipe, "run")})
}

// PatchSentence says how the finding's patch did.
func (f Finding) PatchSentence() string {
	command := lo.Ternary(lo.FromPtr(f.Late).InGo(), "plain go test", "the plain command")
	if f.Patch.Trials == 0 {
		return "The budget ended before this patch was tried."
	} else if f.Patch.OneProcessor {
		command = "GOMAXPROCS=1 go test"
	}
	return "With this patch, " + command + " failed " + f.Patch.Fraction() + ", with no hold."
}

func facts(f Finding) page.List {
	var list page.List
	switch f.Kind {
	case explain.Order:
		list = append(list, "kind: order. The test assumes that one thing happens before another, and nothing makes it so")
	case explain.Deadline:
		list = append(list, "kind: deadline. The test allows a fixed time, of about the margin")
	case "":
	default:
		list = append(list, "kind: "+string(f.Kind))
	}
	for _, end := range f.Where {
		if len(end.Source) == 0 {
			list = append(list, pins.Words(end.Site)+": "+end.Note)
		}
	}
	if f.Plain != nil && f.Plain.Trials > 0 {
		list = append(list, "with no help: "+page.Rate(summary.Count(f.Plain.Failures, f.Plain.Trials, false)))
	}
	if f.MarginMS != nil {
		margin := page.Millis(*f.MarginMS)
		if stall := lo.FromPtr(f.StallMS); stall > *f.MarginMS {
			margin += " each time and " + page.Millis(stall) + " in all"
		}
		list = append(list, "margin: "+margin+", the shortest hold that failed half the trials; a machine that stalls so long there fails too")
	}
	return list
}

// sourceParts shows ends that are near each other in one excerpt.
func sourceParts(f Finding) []page.Part {
	var shown []page.Source
	for i, end := range append([]*End{f.Late, f.First, f.Wait}, lo.ToSlicePtr(f.Where)...) {
		if end == nil || len(end.Source) == 0 {
			continue
		}
		note := lo.NthOr([]string{"late", "runs first", "too short"}, i, end.Note)
		source := page.Source{Caption: end.File, First: end.SourceFrom, Lines: end.Source, Marks: map[int]string{end.Line: note}}
		if last := len(shown) - 1; last < 0 || shown[last].Caption != end.File || !join(&shown[last], source) {
			shown = append(shown, source)
		}
	}
	return lo.Map(shown, func(source page.Source, _ int) page.Part { return source })
}

func join(into *page.Source, other page.Source) bool {
	upper, lower := *into, other
	if lower.First < upper.First {
		upper, lower = lower, upper
	}
	overlap := upper.First + len(upper.Lines) - lower.First
	if overlap < 0 {
		return false
	}
	into.First, into.Lines = upper.First, slices.Concat(upper.Lines, lo.Drop(lower.Lines, overlap))
	for line, note := range other.Marks {
		into.Marks[line] = strings.TrimPrefix(into.Marks[line]+"; "+note, "; ")
	}
	return true
}

func curveFigure(f Finding, number int) page.Figure {
	return page.Figure{
		Name:    fmt.Sprintf("rate-against-hold-%d", number),
		Caption: "The failure rate against the hold's length, with 95% intervals.",
		Draw: func() (*plot.Plot, error) {
			var estimates []plots.Estimate
			for _, point := range f.Curve {
				interval := stats.ClopperPearson(point.Failures, point.Trials)
				estimates = append(estimates, plots.Estimate{X: point.HoldMS, Value: point.Rate(), Low: interval.Low, High: interval.High})
			}
			p := plots.New("length of the hold", "failure rate")
			err := plots.AddEstimates(p, estimates)
			plots.RateAxis(&p.Y)
			plots.MillisAxis(&p.X)
			return p, err
		},
	}
}
