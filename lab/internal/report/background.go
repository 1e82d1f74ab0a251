package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// ObservedHeading starts the background that every page ends in.
const ObservedHeading = "Versions and limits, as observed"

// RepeatHeading is over the command that made the run.
const RepeatHeading = "Repeat it"

// backgroundSections tell a reader who was not there what ran where, how to repeat it, and how far to trust it.
func backgroundSections(r *verdict.Result, doc page.Page) []page.Section {
	return []page.Section{
		{Heading: ObservedHeading, Parts: []page.Part{originList(r, doc.SubjectNames), observedTable(r.Cells)}, Background: true},
		{Heading: RepeatHeading, Parts: repeatParts(r.Stored.Manifest, doc.Private), Background: true, Essential: true},
		{Heading: "What this run does not show", Parts: []page.Part{limitsOf(r, doc.NotShown)}, Background: true, Essential: true},
	}
}

func originList(r *verdict.Result, names map[string]string) page.List {
	o := r.Origin
	facts := page.List{fmt.Sprintf("racelab %s, started %s, seed %d", o.Version, o.Started.UTC().Format("2006-01-02 15:04 MST"), o.Seed)}
	for _, h := range o.Hosts {
		facts = append(facts, fmt.Sprintf("Host: %s, Linux %s, %s, %s, engine %s, cgroup %s", h.OS, h.Kernel, h.Arch, page.Quantity(h.CPUs, "CPU"), h.Engine, h.Cgroup))
	}
	for _, model := range o.Processors {
		facts = append(facts, "Processor: "+model)
	}
	for _, image := range o.Images {
		contents := strings.Join(lo.Compact([]string{strings.Join(image.Versions, ", "), image.Tool}), "; ")
		facts = append(facts, strings.TrimSuffix(fmt.Sprintf("Image %s (%.12s): %s", image.Name, strings.TrimPrefix(image.ID, "sha256:"), contents), ": "))
	}
	for _, subject := range r.Stored.Manifest.Subjects {
		if revision, known := o.Revisions[subject.ID]; known {
			changes := lo.Ternary(revision.Dirty, " with uncommitted changes", "")
			facts = append(facts, fmt.Sprintf("Files of %s: commit %.12s%s", cmp.Or(names[subject.ID], subject.Name), revision.Commit, changes))
		}
	}
	return lo.Uniq(facts)
}

// observedTable has a row for each set of limits that the agent read back.
func observedTable(cells []summary.Cell) page.Table {
	observed := lo.FilterMap(cells, func(c summary.Cell, _ int) (summary.Observed, bool) { return c.Observed, len(c.Containers) > 0 })
	limits := func(o summary.Observed) [4]string {
		row := [4]string{cmp.Or(number(o.CPUs), "none"), strconv.Itoa(lo.FromPtr(o.Cores)), "none", "none"}
		if o.MemoryBytes != nil {
			row[2] = units.BytesSize(float64(*o.MemoryBytes))
		}
		if o.Processes != nil {
			row[3] = strconv.FormatInt(*o.Processes, 10)
		}
		return row
	}
	table := page.Table{Header: []string{"cells", "CPU quota", "cores", "memory limit", "process limit", "time throttled", "other work on the host"}}
	for _, same := range lo.PartitionBy(observed, limits) {
		row := limits(same[0])
		throttled, otherWork := lo.UnzipBy2(same, func(o summary.Observed) (*float64, *float64) { return o.ThrottledShare, o.OtherWorkShare })
		table.Rows = append(table.Rows, slices.Concat([]string{strconv.Itoa(len(same))}, row[:], []string{shareRange(throttled), shareRange(otherWork)}))
	}
	return table
}

func shareRange(read []*float64) string {
	shares := lo.FromSlicePtr(lo.Compact(read))
	if len(shares) == 0 {
		return page.Unknown
	}
	return strings.Join(slices.Compact([]string{page.Percent(slices.Min(shares)), page.Percent(slices.Max(shares))}), " to ")
}

func repeatParts(manifest store.Manifest, private *privacy.Filter) []page.Part {
	if len(manifest.Command) == 0 {
		return nil
	}
	args := privacy.Command(manifest.Command)
	hidden := !slices.Equal(args, manifest.Command)
	for i, arg := range args {
		// Quoting can change how a value is spelled, so it is hidden first.
		args[i] = private.Hide(arg)
	}
	parts := []page.Part{page.Code{Text: cmdline.Line(args...)}}
	if hidden {
		parts = append(parts, page.Paragraph("The values given with --env are left out. Set those variables in your shell first."))
	}
	return parts
}

func limitsOf(r *verdict.Result, own []string) page.List {
	list := page.List{"Rates on other machines, or under conditions that are not listed. Rates move with the processor, the kernel and whatever else runs."}
	var weakest *summary.Cell
	limited := false
	for i, cell := range r.Cells {
		limited = limited || cell.Condition.Shim() != "" || len(cell.Condition.Holds()) > 0
		if cell.Trials > 0 && cell.Failures == 0 && (weakest == nil || cell.Trials < weakest.Trials) {
			weakest = &r.Cells[i]
		}
	}
	if weakest != nil {
		list = append(list, fmt.Sprintf("That a cell without failures cannot fail: %s still allows a rate of %s.", page.Fraction(weakest.Counts), page.Percent(*weakest.RateHigh)))
	}
	if limited {
		list = append(list, "How often the failure happens by itself. A shim or a hold forces an order of events that may be rare.")
	}
	list = append(list, own...)
	method := "Clopper-Pearson"
	if r.Intervals == summary.Robbins {
		method = "Robbins' confidence sequence, which allows for stopping early"
	}
	return append(list, fmt.Sprintf("Certainty. Each interval (%s) misses the true rate at most one time in 20, if trials are independent.", method))
}
