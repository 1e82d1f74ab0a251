package sweep

import "github.com/samber/lo"

// Reword passes what came from trials through text. A bundle rewords its trials, and must still find them in its baseline.
func (b *Baseline) Reword(text func(string) string) {
	for i := range b.Cells {
		cell := &b.Cells[i]
		cell.Tests.Failures = rekeyed(cell.Tests.Failures, text)
		if cell.Evidence != nil {
			tests := &cell.Evidence.Tests
			tests.Partly = rekeyed(tests.Partly, text)
			for j, name := range tests.Always {
				tests.Always[j] = text(name)
			}
		}
		if kinds := cell.Kinds; kinds != nil {
			kinds.Rare = rekeyed(kinds.Rare, text)
			for j, known := range kinds.Known {
				kinds.Known[j].Failure = known.Rewritten(text)
			}
		}
	}
}

func rekeyed[V any](byName map[string]V, text func(string) string) map[string]V {
	return lo.MapKeys(byName, func(_ V, name string) string { return text(name) })
}
