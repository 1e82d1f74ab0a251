package report

import (
	"fmt"
	"slices"

	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// repeatSection holds a repeated run against the stored one.
func repeatSection(r *verdict.Result) Section {
	table := Table{Header: []string{"cell", "stored", "now", "rates"}}
	for _, cell := range r.Repeat.Cells {
		word := "agree"
		switch {
		case cell.Now.Trials == 0:
			word = "not run"
		case cell.Agrees == nil:
			word = "unclear"
		case !*cell.Agrees:
			word = "DIFFER"
		}
		table.Rows = append(table.Rows, []string{cell.ID, fraction(cell.Stored), fraction(cell.Now), word})
	}
	parts := []Part{table}
	here := r.Stored.Manifest.Hosts[0]
	if i := slices.IndexFunc(r.Repeat.Hosts, func(h store.Host) bool {
		return h.CPUs != here.CPUs || h.Arch != here.Arch || h.Kernel != here.Kernel
	}); i >= 0 {
		there := r.Repeat.Hosts[i]
		parts = append(parts, Paragraph(fmt.Sprintf("The stored run is from another kind of host (%s, %s, Linux %s), and rates move with the machine.",
			Quantity(there.CPUs, "CPU"), there.Arch, there.Kernel)))
	}
	return Section{Heading: "Against the stored run", Parts: parts, essential: true}
}

func repeatSentence(repeat *verdict.Agreement) string {
	differing, open := 0, 0
	for _, cell := range repeat.Cells {
		if cell.Agrees == nil {
			open++
		} else if !*cell.Agrees {
			differing++
		}
	}
	all := Quantity(len(repeat.Cells), "cell")
	switch {
	case differing > 0:
		return fmt.Sprintf("The new rates differ from the stored ones in %d of %s.", differing, all)
	case open > 0:
		return fmt.Sprintf("In %d of %s there are too few trials to tell whether the new rate matches the stored one; a larger -n can settle it.", open, all)
	}
	return "The new rates agree with the stored ones: no cell differs by more than chance allows."
}
