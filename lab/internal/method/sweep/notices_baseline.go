package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

// builds gives a cell's subject in the baseline and tonight's, if it has both.
func (l logbook) builds(cell *PlannedCell) (then, now store.Subject, found bool) {
	if !l.known(cell) {
		return then, now, false
	}
	then, _ = l.baseline.Subject(l.accepted[cell.ID].Subject)
	now, found = subjectOf(l.run, then.Name)
	return then, now, found
}

func (l logbook) differsIn(way store.Difference, cell *PlannedCell) bool {
	then, now, found := l.builds(cell)
	return found && slices.Contains(then.Differences(now), way)
}

func (l logbook) changed(cell *PlannedCell) bool {
	then, now, built := l.builds(cell)
	shim := l.accepted[cell.ID].Condition.Shim()
	return l.known(cell) && cell.Definition != l.accepted[cell.ID].Definition || built && then.Shims[shim] != now.Shims[shim]
}

func (l logbook) planNotices() []Notice {
	if l.baseline == nil {
		return nil
	}
	meant := l.ifMeant()
	added := l.cellsWhere(func(cell *PlannedCell) bool { return !l.known(cell) && cell.Recipe == "" })
	revalued := l.cellsWhere(func(cell *PlannedCell) bool { return !l.changed(cell) && l.differsIn(store.InGiven, cell) })
	return slices.Concat(
		about(added, "new cell is", "new cells are", Notice{
			Kind: NewCell, Inconclusive: true, Next: meant, Text: " not in the baseline, and had nothing to be compared with.",
		}),
		about(l.stored.Missing, "cell of the baseline is", "cells of the baseline are", Notice{
			Kind: MissingCell, Inconclusive: true, Next: meant, Text: " missing from this sweep's plan.",
		}),
		about(l.cellsWhere(l.changed), "cell's", "cells'", Notice{
			Kind: ChangedScenario, Inconclusive: true, Next: meant,
			Text: " scenario has changed since the baseline. The comparison is with the scenario as it was then.",
		}),
		about(revalued, "cell's", "cells'", Notice{
			Kind: ChangedScenario, Inconclusive: true, Text: " scenario gives a private variable another value than the baseline's did.",
			Next: meant + " For a token that changes by itself, name only its key, so that it comes from the host.",
		}),
		l.otherHosts(),
	)
}

// blindSpots say what the baseline cannot watch. A move there keeps the night from being green by its own status.
func (l logbook) blindSpots() []Notice {
	var small []string
	first := ""
	for _, cell := range l.stored.Cells {
		if accepted, known := l.accepted[cell.ID]; known {
			if why := accepted.tooSmall(cell.Planned); why != "" {
				small, first = append(small, cell.ID), cmp.Or(first, why)
			}
		}
	}
	old := l.cellsWhere(func(cell *PlannedCell) bool {
		return l.known(cell) && l.accepted[cell.ID].Kinds == nil && l.stored.Rule > gate.SecondRule
	})
	return slices.Concat(
		about(small, "cell has", "cells have", Notice{
			Kind: SmallBaseline, Text: " a baseline too small to rule out a move: " + first + ".", Next: "Accept a run with more trials.",
		}),
		about(old, "cell has", "cells have", Notice{
			Kind: OldBaseline, Next: "For one that does: " + l.accept() + ".",
			Text: " a baseline from an older racelab, which does not show a test that took another's place, a changed private value, " +
				"or, where its build is gone, a new kind of failure.",
		}),
		about(l.cellsWhere(func(cell *PlannedCell) bool { return l.differsIn(store.InPassed, cell) }), "cell", "cells", Notice{
			Kind: OtherValues, Text: " took other values of private variables from the host than the baseline did.",
		}),
	)
}

func (l logbook) otherHosts() []Notice {
	hosts := l.run.Manifest.Hosts
	byChange := map[string][]string{}
	for _, cell := range l.run.Cells {
		stored, known := l.accepted[cell.ID]
		if !known || cell.Host >= len(hosts) {
			continue
		}
		if then, now := l.baseline.Hosts[stored.Host].Kind(), hosts[cell.Host].Kind(); then != now {
			change := fmt.Sprintf(" a baseline from another kind of host (%s; tonight: %s), so the screen can miss a move.", then, now)
			byChange[change] = append(byChange[change], cell.ID)
		}
	}
	var notices []Notice
	for _, change := range slices.Sorted(maps.Keys(byChange)) {
		notices = append(notices, about(byChange[change], "cell has", "cells have", Notice{
			Kind: OtherHost, Inconclusive: true, Text: change, Next: "For a baseline from this kind: " + l.accept() + ".",
		})...)
	}
	return notices
}
