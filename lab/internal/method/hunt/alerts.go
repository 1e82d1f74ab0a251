package hunt

import (
	"cmp"
	"fmt"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// Alerts has all that makes the hunt exit 1.
func (a Answer) Alerts() []verdict.Alert {
	alerts := lo.FilterMap(a.Hunt.Findings, func(f Finding, _ int) (verdict.Alert, bool) { return f.Alert(a.Hunt.TestAt), f.Confirmed })
	return append(alerts, lo.Map(a.Hunt.Unprovoked, func(b Broken, _ int) verdict.Alert { return b.Alert(a.Hunt.TestAt) })...)
}

// Alert puts a failure that needs no help at its test.
func (b Broken) Alert(test wire.Site) verdict.Alert {
	return verdict.Alert{Rule: "fails", At: test, Text: fmt.Sprintf("%s fails %s plain trials: %s", testOrCommand(b.Test), b.Fraction(), b.Signature)}
}

// Alert puts a finding at its late end, or else at its held call or its cause's line, or else at its test.
func (f Finding) Alert(test wire.Site) verdict.Alert {
	where := func(i int) wire.Site { return lo.NthOrEmpty(f.Where, i).Site }
	return verdict.Alert{
		Rule: lo.Ternary(f.Hang, "hang", cmp.Or(string(f.Kind), "race")), Text: testOrCommand(f.Test) + " " + f.Cause + ".",
		At: cmp.Or(lo.FromPtr(f.Late).Site, lo.FromPtr(f.CalledAt), where(0), test), Other: cmp.Or(lo.FromPtr(f.First).Site, where(1)),
	}
}
