package sweep

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

func movedCells(moves []Move, is func(Move) bool) []string {
	return lo.Uniq(lo.FilterMap(moves, func(m Move, _ int) (string, bool) { return m.Cell, is(m) }))
}

// measuresOf names what moved, since another measure of the same cell can have another verdict.
func measuresOf(moves []Move) string {
	const shown = 3
	return "the " + page.Some(lo.UniqMap(moves, func(m Move, _ int) string { return m.Measure() }), shown, ", the ")
}

// ofMoves gives the notice about the cells of some moves. Its text has a %s for their measures.
func ofMoves(moves []Move, is func(Move) bool, one, many string, notice Notice) []Notice {
	those := lo.Filter(moves, func(m Move, _ int) bool { return is(m) })
	notice.Text = strings.Replace(notice.Text, "%s", measuresOf(those), 1)
	return about(movedCells(moves, is), one, many, notice)
}

func (l logbook) moveNotices(moves []Move) []Notice {
	// worse names the first move for the worse that has a status, after the notice's text.
	worse := func(status gate.Status, one, many string, notice Notice) []Notice {
		is := func(m Move) bool { return m.Status == status && m.Worse && !m.Red }
		if first, found := lo.Find(moves, is); found {
			notice.Inconclusive, notice.Text = true, notice.Text+": "+first.sinceBaseline()
			others := lo.Filter(moves, func(m Move, _ int) bool { return is(m) && m.Measure() != first.Measure() })
			if len(others) > 0 {
				notice.Text += ", and " + measuresOf(others) + " rose too"
			}
			notice.Text += "."
		}
		return about(movedCells(moves, is), one, many, notice)
	}
	otherImage := l.otherImages()
	notices := slices.Concat(
		worse(gate.Confirmed, "cell fails", "cells fail", Notice{
			Kind: NewFailure, Next: "If it is a known failure in other words: " + l.accept() + ".",
			Text: " in a way that the baseline's own build does not, or less often",
		}),
		worse(gate.Pending, "cell looks", "cells look", Notice{
			Kind: Unconfirmed, Next: l.moreTime(), Text: " worse than the baseline, and the confirmation did not finish",
		}),
		ofMoves(moves, func(m Move) bool { return m.Status == gate.Pending && !m.Worse }, "cell looks", "cells look", Notice{
			Kind: Unconfirmed, Text: " better than the baseline in %s, and the confirmation did not finish.",
		}),
		worse(gate.Unjudged, "cell is", "cells are", Notice{
			Kind: Unjudged, Next: l.ifMeant(), Text: " worse than the baseline, and the build that ran beside tonight's does not clear the change",
		}),
		worse(gate.OutsideBand, "cell is", "cells are", Notice{
			Kind: OutsideBand, Text: " worse than the baseline, and without the baseline's own build nothing tells whether the code or the host changed",
			Next: "Fetch the baseline's commit, or accept a run of committed code.",
		}),
		ofMoves(moves, func(m Move) bool { return m.Status == gate.HostChanged }, "cell", "cells", Notice{
			Kind: HostChanged, Text: " moved in %s, and so did the baseline's own build when run beside tonight's: for that, the host changed, not the code.",
		}),
		about(movedCells(moves, func(m Move) bool { return otherImage[m.Cell] }), "cell's", "cells'", Notice{
			Kind: OtherImage, Text: " baseline build ran in an image other than the one that was accepted, so a move of both builds is not put down to the host.",
			Next: "To keep images, use `racelab images save` and `load`.",
		}),
	)
	for _, differs := range lo.Compact(lo.UniqMap(moves, func(m Move, _ int) string { return m.Rebuilt.Differs })) {
		cells := movedCells(moves, func(m Move) bool { return m.Rebuilt.Differs == differs })
		notices = append(notices, about(cells, "cell's", "cells'", Notice{
			Kind: OtherBuild,
			Text: " baseline build differs from the accepted one in " + differs + ", so a move of both builds is not put down to the host.",
		})...)
	}
	against := "the stored figures alone"
	if band := l.stored.Band; band != (gate.Band{}) {
		against = fmt.Sprintf("the declared band (%g points of rate, %g times the median)", 100*band.Rate, band.Median)
	}
	banded := lo.Filter(moves, func(m Move, _ int) bool { return m.Rebuilt.From == FromNowhere })
	for _, why := range lo.UniqMap(banded, func(m Move, _ int) string { return m.Rebuilt.Why }) {
		cells := movedCells(banded, func(m Move) bool { return m.Rebuilt.Why == why })
		notices = append(notices, about(cells, "cell was", "cells were", Notice{
			Kind: Banded, Next: "Only a move beyond all drift can then be red.",
			Text: fmt.Sprintf(" compared with %s, since the baseline's own build could not be run: %s.", against, why),
		})...)
	}
	return notices
}

// otherImages finds the cells whose baseline build did not run in the very image that was accepted.
func (l logbook) otherImages() map[string]bool {
	containers := lo.KeyBy(l.run.Containers, func(c store.Container) int { return c.Number })
	other := map[string]bool{}
	for _, block := range l.run.Blocks {
		if id, beside := strings.CutSuffix(block.Cell, "#"+StageBaseline); beside && containers[block.Container].ImageID != l.accepted[id].ImageID {
			other[id] = true
		}
	}
	return other
}
