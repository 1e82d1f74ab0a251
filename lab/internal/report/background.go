package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

const observedHeading = "Versions and limits, as observed"

// backgroundSections tell a reader who was not there what ran where, how to repeat it, and how far to trust it.
func backgroundSections(r *verdict.Result, doc page.Page) []page.Section {
	return []page.Section{
		{Heading: observedHeading, Parts: observedParts(r, doc.SubjectNames), Background: true},
		{Heading: "Repeat it", Parts: repeatParts(r.Stored.Manifest, doc.Private), Background: true, Essential: true},
		{Heading: "What this run does not show", Parts: []page.Part{limitsOf(r, doc.NotShown)}, Background: true, Essential: true},
	}
}

func observedParts(r *verdict.Result, names map[string]string) []page.Part {
	manifest := r.Stored.Manifest
	facts := page.List{fmt.Sprintf("racelab %s, started %s, seed %d", manifest.Version, manifest.Started.UTC().Format("2006-01-02 15:04 MST"), manifest.Seed)}
	add := func(fact string) {
		if !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	for _, host := range manifest.Hosts {
		add(fmt.Sprintf("Host: %s, Linux %s, %s, %s, engine %s, cgroup %s", host.OS, host.Kernel, host.Arch, page.Quantity(host.CPUs, "CPU"), host.Engine, host.Cgroup))
	}
	for _, container := range r.Stored.Containers {
		if container.Observed.CPUModel != "" {
			add("Processor: " + container.Observed.CPUModel)
		}
	}
	for _, container := range r.Stored.Containers {
		add(imageFact(container))
	}
	for _, subject := range manifest.Subjects {
		subject.Name = cmp.Or(names[subject.ID], subject.Name)
		if revision := subject.Revision; revision != nil && revision.Dirty {
			add(fmt.Sprintf("Files of %s: commit %.12s with uncommitted changes", subject.Name, revision.Commit))
		} else if revision != nil {
			add(fmt.Sprintf("Files of %s: commit %.12s", subject.Name, revision.Commit))
		}
	}
	if table := observedTable(r.Cells); len(table.Rows) > 0 {
		return []page.Part{facts, table}
	}
	return []page.Part{facts}
}

func imageFact(container store.Container) string {
	fact := fmt.Sprintf("Image %s (%.12s)", container.Image, strings.TrimPrefix(container.ImageID, "sha256:"))
	if tool := container.Tool(); tool != "" {
		fact += ": " + tool
	}
	return fact
}

// observedTable has a row for each set of limits that the agent read back.
func observedTable(cells []summary.Cell) page.Table {
	cells = slices.DeleteFunc(slices.Clone(cells), func(c summary.Cell) bool { return len(c.Containers) == 0 })
	limits := func(cell summary.Cell) [4]string {
		observed := cell.Containers[0].Observed
		row := [4]string{cmp.Or(number(observed.CPUs), "none"), strconv.Itoa(len(observed.CPUSet)), "none", "none"}
		if observed.MemoryBytes != nil {
			row[2] = units.BytesSize(float64(*observed.MemoryBytes))
		}
		if observed.Processes != nil {
			row[3] = strconv.FormatInt(*observed.Processes, 10)
		}
		return row
	}
	table := page.Table{Header: []string{"cells", "CPU quota", "cores", "memory limit", "process limit", "time throttled", "other work on the host"}}
	for _, same := range lo.PartitionBy(cells, limits) {
		row := limits(same[0])
		table.Rows = append(table.Rows, slices.Concat([]string{strconv.Itoa(len(same))}, row[:], []string{
			shareRange(same, func(o summary.Observed) *float64 { return o.ThrottledShare }),
			shareRange(same, func(o summary.Observed) *float64 { return o.OtherWorkShare }),
		}))
	}
	return table
}

func shareRange(cells []summary.Cell, of func(summary.Observed) *float64) string {
	var shares []float64
	for _, cell := range cells {
		if share := of(cell.Observed); share != nil {
			shares = append(shares, *share)
		}
	}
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
	parts := []page.Part{page.Code{Text: "racelab " + page.ShellWords(args...)}}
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
