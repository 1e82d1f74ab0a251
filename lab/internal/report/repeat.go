package report

import (
	"fmt"
	"slices"

	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/verdict"
)

// repeatSections hold a repeated run against the stored one.
func repeatSections(r *verdict.Result) []Section {
	if r.Repeat == nil {
		return nil
	}
	table := Table{Header: []string{"cell", "stored", "now", "rates"}}
	differing := 0
	for _, cell := range r.Repeat.Cells {
		word := "not run"
		if cell.Agrees != nil && *cell.Agrees {
			word = "agree"
		} else if cell.Agrees != nil {
			word = "DIFFER"
			differing++
		}
		table.Rows = append(table.Rows, []string{cell.ID, fraction(cell.Stored), fraction(cell.Now), word})
	}
	sentence := "The new rates agree with the stored ones: no cell differs by more than chance allows."
	if r.Repeat.Agrees == nil {
		sentence = "Some cells have no new trials, so the two runs cannot be said to agree."
	} else if differing > 0 {
		sentence = fmt.Sprintf("The new rates differ from the stored ones in %d of %s.", differing, quantity(len(r.Repeat.Cells), "cell"))
	}
	parts := []Part{table, Paragraph(sentence)}
	here := r.Stored.Manifest.Hosts[0]
	if i := slices.IndexFunc(r.Repeat.Hosts, func(h record.Host) bool {
		return h.CPUs != here.CPUs || h.Arch != here.Arch || h.Kernel != here.Kernel
	}); i >= 0 {
		there := r.Repeat.Hosts[i]
		parts = append(parts, Paragraph(fmt.Sprintf("The stored run is from another kind of host (%s, %s, Linux %s), and rates move with the machine.",
			quantity(there.CPUs, "CPU"), there.Arch, there.Kernel)))
	}
	return []Section{{Heading: "Against the stored run", Parts: parts, essential: true}}
}
