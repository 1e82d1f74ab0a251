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
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// FindingParts is a finding's section. The number tells its figure from those of the others.
func FindingParts(r *verdict.Result, f Finding, number int) []page.Part {
	rate := func(t store.Score) string { return page.Rate(summary.Count(t.Failures, t.Trials, false)) }
	parts := []page.Part{page.Paragraph("It " + f.Cause + ".")}
	if f.Confirmed {
		parts = append(parts, page.Table{Header: []string{"fresh trials", "failures/trials and rate (95% interval)"}, Rows: [][]string{
			{"under the recipe", rate(f.Under)}, {"control", rate(f.Control)},
		}})
	} else {
		parts = append(parts, page.Warning("The hunt ended before this was confirmed, and the trials that chose it flatter it. Run the recipe to measure it."))
	}
	parts = append(parts, facts(f))
	parts = append(parts, sourceParts(f)...)
	if f.Stacks != "" {
		parts = append(parts, page.Code{Caption: "Where it was stuck:", Text: f.Stacks})
	}
	header := lo.Ternary(f.Late == nil, []string{"ms", "process", "call"}, []string{"ms", "goroutine", "statement"})
	timelines := []page.Part{timeline("A trial that passed:", header, f.Passing), timeline("A trial that failed:", header, f.Failing)}
	if f.Late != nil { // on a terminal, the two ends say enough
		timelines = []page.Part{page.Either{Document: timelines}}
	}
	parts = append(parts, timelines...)
	if f.Patch != nil {
		measured := "With this patch, plain go test failed " + f.Patch.Fraction() + ", with no hold."
		if f.Patch.Trials == 0 {
			measured = "The budget ended before this patch was tried."
		} else if f.Patch.OneProcessor {
			measured = "With this patch, GOMAXPROCS=1 go test failed " + f.Patch.Fraction() + ", with no hold."
		}
		parts = append(parts, page.Patch{Text: f.Patch.Text, Caption: measured + " It is in " + f.Patch.File + ", for git apply:"})
	}
	if f.Command != nil {
		parts = append(parts, page.Code{Caption: "This shows it without racelab, and failed " + f.Command.Fraction() + ":", Text: f.Command.Text})
	}
	if len(f.Curve) > 1 {
		parts = append(parts, curveFigure(f, number))
	}
	return append(parts, page.Code{Caption: "To repeat it, and to test a fix:", Text: recipeCommands(r, f.Recipe)})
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
	list = append(list, "condition: "+f.Condition)
	if f.MarginMS != nil {
		margin := page.Millis(*f.MarginMS)
		if stall := lo.FromPtr(f.StallMS); stall > *f.MarginMS {
			margin += " each time and " + page.Millis(stall) + " in all"
		}
		list = append(list, "margin: "+margin+", the shortest hold that failed half the trials; a machine that stalls so long there fails too")
	}
	if f.CalledAt != nil {
		list = append(list, "the held call is made at "+f.CalledAt.Position())
	}
	if f.Signature != "" {
		list = append(list, "failure: "+f.Signature)
	}
	return list
}

// sourceParts shows ends that are near each other in one excerpt.
func sourceParts(f Finding) []page.Part {
	var shown []page.Source
	for i, end := range append([]*End{f.Late, f.First}, lo.ToSlicePtr(f.Where)...) {
		if end == nil || len(end.Source) == 0 {
			continue
		}
		note := lo.NthOr([]string{"late", "runs first"}, i, end.Note)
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

func timeline(caption string, header []string, events []place.Event) page.Part {
	table := page.Table{Caption: caption, Header: header}
	for _, e := range events {
		if e.Mark != "" {
			e.Call += "  <- " + string(e.Mark)
		}
		table.Rows = append(table.Rows, []string{fmt.Sprintf("%.2f", e.AtMS), e.Process, e.Call})
	}
	return table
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

func recipeCommands(r *verdict.Result, recipe string) string {
	lines := []string{cmdline.Line("run", recipe), cmdline.Under(r.Stored, recipe, "run")}
	if slices.Contains(r.Stored.Manifest.Command, "--") {
		lines = append(lines, cmdline.Under(r.Stored, recipe, "compare", "HEAD", "."))
	}
	return strings.Join(lines, "\n")
}
