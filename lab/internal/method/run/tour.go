package run

import (
	_ "embed"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store"
)

// A tour is the run that a newcomer gets: it spends its trials on a few cells of the built-in races,
// and ends in one screen. The other cells get enough for a glance at the page.
const (
	tourFile = "tour.json"
	// pageFile has the whole matrix. It is one of those that report.SaveForCI writes.
	pageFile = "report.html"

	glance = 2
	// glanceAtFailure keeps a stall of the host from hiding a failure that is expected.
	glanceAtFailure = 4
)

//go:embed tour.yaml
var tourText []byte

// stop is one row of tour.yaml.
type stop struct {
	Scenario, Label, Published string
	Trials                     int
	Condition                  condition.Condition
}

func (s stop) isUnder(c condition.Condition) bool {
	return lo.EveryBy(c.Axes(), func(axis condition.Axis) bool { return c[axis] == view.ValueOn(s.Condition, axis) })
}

func stops() (all []stop) {
	lo.Must0(yaml.UnmarshalWithOptions(tourText, &all, yaml.Strict())) // embedded, and tested
	return all
}

// Headline is one row of a tour's screen. Its arms are cells' ids.
type Headline struct {
	Scenario  string `json:"scenario"`
	Label     string `json:"label"`
	Naive     string `json:"naive"`
	Fixed     string `json:"fixed"`
	Published string `json:"published,omitempty"`
}

type storedTour struct {
	Format    int        `json:"format"`
	Headlines []Headline `json:"headlines"`
}

// AddContention gives a built-in race a load that contends on a machine of any size. Its file does not have
// one, since a sweep of that file would then have a cell that its baseline lacks.
func AddContention(builtin *scenario.Scenario) {
	for _, s := range stops() {
		if s.Scenario == builtin.Name && s.Condition.LoadPerCore() {
			builtin.Matrix = append(builtin.Matrix, lo.MapValues(s.Condition, func(value string, _ condition.Axis) []string { return []string{value} }))
		}
	}
}

// MakeTour turns the plan of the built-in races into a tour.
func (p *Plan) MakeTour() {
	p.tour = &storedTour{Format: store.Format}
	p.shareTrials()
}

// IsTour says whether MakeTour was called.
func (p *Plan) IsTour() bool { return p.tour != nil }

func (p *Plan) shareTrials() {
	for _, cell := range p.Cells {
		cell.Planned = lo.Ternary(cell.Expect.Kind == condition.Any || cell.Expect.Kind == condition.Passes, glance, glanceAtFailure)
	}
	p.tour.Headlines = lo.Map(stops(), func(s stop, _ int) Headline {
		feature := func(arm string) string {
			cell := p.Cells[slices.IndexFunc(p.Cells, func(c *plan.Cell) bool {
				return c.Scenario == s.Scenario && c.Arm == arm && s.isUnder(c.Condition)
			})]
			cell.Planned = s.Trials
			return cell.ID
		}
		return Headline{Scenario: s.Scenario, Label: s.Label, Naive: feature("naive"), Fixed: feature("fixed"), Published: s.Published}
	})
}

// judgeTour gives nothing for a run that is no tour.
func judgeTour(r *verdict.Result) ([]Headline, error) {
	var stored storedTour
	if err := r.Stored.ReadFile(tourFile, &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r.Featured = lo.FlatMap(stored.Headlines, func(h Headline, _ int) []string { return []string{h.Naive, h.Fixed} })
	return stored.Headlines, nil
}

// tourSections are all that a terminal shows of the races.
func tourSections(r *verdict.Result, headlines []Headline) (sections []page.Section) {
	cells := lo.KeyBy(r.Cells, func(c summary.Cell) string { return c.ID })
	counted := func(c summary.Cell) string {
		if c.Trials == 0 {
			return "not run"
		}
		return page.Fraction(c.Counts) + " (" + page.RateInterval(c.Counts) + ")"
	}
	for _, race := range lo.PartitionBy(headlines, func(h Headline) string { return h.Scenario }) {
		first := []summary.Cell{cells[race[0].Naive]}
		table := page.Table{Header: []string{"condition", "naive fails (95%)", "fixed fails (95%)", "published"}}
		window := view.MeasureOf(first)
		if window != summary.TrialLatency {
			table.Header = slices.Insert(table.Header, 3, "median "+window)
		}
		for _, h := range race {
			row := []string{h.Label, counted(cells[h.Naive]), counted(cells[h.Fixed]), h.Published}
			if window != summary.TrialLatency {
				median := cells[h.Naive].Latency[window].MedianMS
				row = slices.Insert(row, 3, lo.Ternary(median == nil, page.Unknown, page.Millis(lo.FromPtr(median))))
			}
			table.Rows = append(table.Rows, row)
		}
		subject, _ := r.Stored.Subject(first[0].Stored.Subject)
		sections = append(sections, page.Section{Heading: race[0].Scenario, Parts: []page.Part{
			page.Either{Terminal: []page.Part{page.Paragraph(subject.About), table}},
		}})
	}
	return sections
}

func tourEnding(r *verdict.Result, race string) string {
	return " The whole matrix of versions and quotas, at a few trials a cell, is in " + filepath.Join(r.Stored.Dir, pageFile) +
		". For one race at full size: `" + cmdline.Line("run", race, "--plain", "-n", "200") + "`."
}
