package hunt

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// Alerts has the confirmed findings that have a line.
func (a Answer) Alerts() []verdict.Alert {
	return lo.FilterMap(a.Hunt.Findings, func(f Finding, _ int) (verdict.Alert, bool) { return AlertOf(f), f.Confirmed && f.Late != nil })
}

// AlertOf puts a finding at its late end.
func AlertOf(f Finding) verdict.Alert {
	return verdict.Alert{
		Rule: lo.Ternary(f.Hang, "hang", cmp.Or(string(f.Kind), "race")), Text: testOrCommand(f.Test) + " " + f.Cause + ".",
		At: lo.FromPtr(f.Late).Site, Other: lo.FromPtr(f.First).Site,
	}
}
