package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store/history"
)

var verdictShades = map[history.Verdict]page.Shade{
	"": page.Usual, history.Green: page.Good, history.Red: page.Bad, history.Inconclusive: page.Undecided, history.Incomplete: page.Broken,
}

// band is the shade of the values up to a limit.
type band struct {
	upTo float64
	page.HeatKey
}

var (
	rateBands = []band{
		{0, page.HeatKey{Shade: page.Usual, Text: "0%"}},
		{0.05, page.HeatKey{Shade: page.More1, Text: "to 5%"}},
		{0.25, page.HeatKey{Shade: page.More2, Text: "to 25%"}},
		{0.75, page.HeatKey{Shade: page.More3, Text: "to 75%"}},
		{1, page.HeatKey{Shade: page.More4, Text: "to 100%"}},
	}
	medianBands = []band{
		{1 / 1.5, page.HeatKey{Shade: page.Less, Text: "under 2/3"}},
		{1.25, page.HeatKey{Shade: page.Usual, Text: "usual"}},
		{1.5, page.HeatKey{Shade: page.More1, Text: "to 1.5 times"}},
		{2, page.HeatKey{Shade: page.More2, Text: "to 2"}},
		{4, page.HeatKey{Shade: page.More3, Text: "to 4"}},
		{math.Inf(1), page.HeatKey{Shade: page.More4, Text: "more, or timed out"}},
	}
)

// measurer gives, for a cell, a point's value, which is NaN if it has none, and its verdict.
type measurer func(history.Cell) func(history.Point) (float64, history.Verdict)

func rateMeasurer(history.Cell) func(history.Point) (float64, history.Verdict) {
	return func(p history.Point) (float64, history.Verdict) { return *p.Rate, p.OfRate }
}

// medianMeasurer sets the cell's main latency against that of its middle run.
func medianMeasurer(cell history.Cell) func(history.Point) (float64, history.Verdict) {
	name := view.MeasureOf([]summary.Cell{{Latency: cell.Points[len(cell.Points)-1].Latency}})
	medians := lo.FilterMap(cell.Points, func(p history.Point, _ int) (float64, bool) {
		return lo.FromPtr(p.Latency[name].MedianMS), p.Latency[name].MedianMS != nil
	})
	slices.Sort(medians)
	usual := lo.NthOrEmpty(medians, max(len(medians)-1, 0)/2)
	return func(p history.Point) (float64, history.Verdict) {
		latency := p.Latency[name]
		if latency.N == 0 {
			return math.NaN(), p.OfLatency
		}
		const tickMS = 0.001 // keeps two medians of 0 alike
		return (lo.FromPtrOr(latency.MedianMS, math.Inf(1)) + tickMS) / (usual + tickMS), p.OfLatency
	}
}

// glanceSections show the whole lab: cells down, and runs across.
func glanceSections(h *history.History) []page.Section {
	const guide = " The top row is each night's verdict, and a column leads to its run."
	return []page.Section{
		{Heading: "Failure rates", Background: true, Parts: []page.Part{heatmap(h, "Each cell's failure rate, oldest run first."+guide, rateBands, rateMeasurer)}},
		{Heading: "Medians", Background: true, Parts: []page.Part{heatmap(h, "Each cell's median, against its usual one."+guide, medianBands, medianMeasurer)}},
		{Heading: "Nights that were not green, and baselines", Parts: markedNights(h.Nights)},
	}
}

func heatmap(h *history.History, caption string, bands []band, measure measurer) page.Heatmap {
	m := page.Heatmap{Caption: caption, Columns: heatColumns(h.Nights), Legend: lo.Map(bands, func(b band, _ int) page.HeatKey { return b.HeatKey })}
	for _, v := range []history.Verdict{history.Green, history.Red, history.Inconclusive, history.Incomplete} {
		m.Legend = append(m.Legend, page.HeatKey{Shade: verdictShades[v], Text: string(v)})
	}
	column := map[string]int{}
	for i, night := range h.Nights {
		column[night.Run] = i
	}
	for _, cells := range lo.PartitionBy(h.Cells, armOf) {
		arm := armOf(cells[0])
		group := page.HeatGroup{Name: strings.TrimSuffix(arm, "/")}
		for _, cell := range cells {
			row, of := page.HeatRow{Name: strings.TrimPrefix(historyName(cell), arm), Shades: make([]page.Shade, len(h.Nights))}, measure(cell)
			for _, point := range cell.Points {
				value, verdict := of(point)
				if verdict != "" {
					row.Shades[column[point.Run]] = verdictShades[verdict]
				} else if b, found := lo.Find(bands, func(b band) bool { return value <= b.upTo }); found {
					row.Shades[column[point.Run]] = b.Shade
				}
			}
			group.Rows = append(group.Rows, row)
		}
		m.Groups = append(m.Groups, group)
	}
	return m
}

func heatColumns(nights []history.Night) []page.HeatColumn {
	const labels = 4 // as many as a phone has room for
	every := (len(nights) + labels - 1) / labels
	return lo.Map(nights, func(night history.Night, i int) page.HeatColumn {
		column := page.HeatColumn{Title: night.Run + ": " + nightNote(night), Link: night.Report, Shade: verdictShades[night.Verdict], Accepted: night.Accepted}
		if i%every == 0 {
			column.Label = night.Started.Format("Jan 2")
		}
		return column
	})
}

func nightNote(night history.Night) string {
	note := cmp.Or(string(night.Verdict), "plain run")
	if night.Accepted {
		note += ", accepted"
	}
	return note
}

// markedNights lists the newest first.
func markedNights(nights []history.Night) []page.Part {
	const inTerminal = 10
	table := page.Table{Header: []string{"run", "verdict", "finding"}}
	var list page.List
	for _, night := range slices.Backward(nights) {
		if night.Accepted || night.Verdict != "" && night.Verdict != history.Green {
			table.Rows, table.Links = append(table.Rows, []string{night.Run, nightNote(night), night.Finding}), append(table.Links, night.Report)
			list = append(list, strings.TrimSpace(night.Run+lo.Ternary(night.Accepted, ", accepted", "")+". "+night.Finding))
		}
	}
	newest, rest := page.First(list, inTerminal, "night")
	return []page.Part{page.Either{Terminal: []page.Part{page.List(newest), rest}, Document: []page.Part{table}}}
}

// nightsSentence counts the sweeps by their verdict.
func nightsSentence(nights []history.Night) string {
	counts := lo.CountValuesBy(nights, func(n history.Night) history.Verdict { return n.Verdict })
	var parts []string
	for _, v := range []history.Verdict{history.Green, history.Red, history.Inconclusive, history.Incomplete} {
		if counts[v] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[v], v))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " Nights: " + strings.Join(parts, ", ") + "."
}
