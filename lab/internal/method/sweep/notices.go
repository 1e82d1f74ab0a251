package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

// Notice is something about a sweep that must not pass in silence.
type Notice struct {
	Kind  NoticeKind `json:"kind"`
	Text  string     `json:"text"`
	Next  string     `json:"next,omitempty"` // what would settle it
	Cells []string   `json:"cells,omitempty"`
	// Inconclusive says that the gate cannot be green until it is settled.
	Inconclusive bool `json:"inconclusive"`
}

// NoticeKind is a notice's name for scripts.
type NoticeKind string

// The kinds of notice.
const (
	MissingShard    NoticeKind = "missing-shard"
	OneShard        NoticeKind = "one-shard"
	Unfinished      NoticeKind = "unfinished"
	FirstNight      NoticeKind = "first-night"
	LeftOut         NoticeKind = "left-out"
	Unconfirmed     NoticeKind = "unconfirmed"
	NewCell         NoticeKind = "new-cell"
	MissingCell     NoticeKind = "missing-cell"
	ChangedScenario NoticeKind = "changed-scenario"
	OtherHost       NoticeKind = "other-host"
	HostChanged     NoticeKind = "host-changed"
	Banded          NoticeKind = "band"
	OutsideBand     NoticeKind = "outside-band"
	OtherImage      NoticeKind = "other-image"
	IdleRecipe      NoticeKind = "idle-recipe"
	NoEvidence      NoticeKind = "no-evidence"
	NewFailure      NoticeKind = "new-failure"
	Unjudged        NoticeKind = "unjudged"
	OtherCheckout   NoticeKind = "other-checkout"
	OtherBuild      NoticeKind = "other-build"
	OtherValues     NoticeKind = "other-values"
	SmallBaseline   NoticeKind = "small-baseline"
	OldBaseline     NoticeKind = "old-baseline"
)

// notices come in the order in which they explain each other, since the first that is inconclusive leads the report.
func (l ledger) notices(g *Gate, gaps []verdict.Gap) []Notice {
	notices := slices.Concat(
		l.runNotices(), l.leftOut(), l.planNotices(), recipeNotices(g.Recipes), l.gapNotices(gaps), l.firstNight(),
		l.moveNotices(g.Moves), l.blindSpots(),
	)
	return append([]Notice{}, notices...)
}

func counted(n int, one, many string) string {
	return fmt.Sprintf("%d %s", n, english.PluralWord(n, one, many))
}

// about gives the notice, with a count before its text, if there are any such cells.
func about(cells []string, one, many string, notice Notice) []Notice {
	if len(cells) == 0 {
		return nil
	}
	notice.Cells, notice.Text = cells, counted(len(cells), one, many)+notice.Text
	return []Notice{notice}
}

func (l ledger) cellsWhere(is func(*PlannedCell) bool) []string {
	return lo.FilterMap(l.stored.Cells, func(cell *PlannedCell, _ int) (string, bool) { return cell.ID, is(cell) })
}

func (l ledger) known(cell *PlannedCell) bool { return lo.HasKey(l.accepted, cell.ID) }

func (l ledger) onlyRecipes() bool {
	return len(l.stored.Cells) > 0 && lo.EveryBy(l.stored.Cells, func(cell *PlannedCell) bool { return cell.Recipe != "" })
}

func (l ledger) runNotices() []Notice {
	var notices []Notice
	manifest := l.run.Manifest
	if change := l.stored.OtherCheckout; change != "" {
		notices = append(notices, Notice{
			Kind: OtherCheckout, Inconclusive: true, Next: "Sweep without --resume, or resume it in the checkout that began it.",
			Text: "The sweep was resumed in another checkout, of which it shows nothing: " + change + ".",
		})
	}
	if text := l.run.MissingShards(); text != "" {
		notices = append(notices, Notice{Kind: MissingShard, Inconclusive: true, Text: text, Next: "Run what is missing, and merge again."})
	} else if len(manifest.Shards.Missing()) > 0 {
		notices = append(notices, Notice{
			Kind: OneShard, Next: "`racelab merge` joins the shards and gives the whole sweep's verdict.",
			Text: fmt.Sprintf("This is shard %d/%d, and its verdict covers only its own cells.", manifest.Shards.Parts[0], manifest.Shards.Of),
		})
	}
	if manifest.Ending == "" || manifest.Ending == store.Interrupted {
		notice := Notice{Kind: Unfinished, Inconclusive: true, Text: "The sweep did not finish.", Next: "Repeat its command with --resume."}
		if l.run.IsMerged() {
			notice.Text, notice.Next = "A shard did not finish.", "Repeat its command with --resume, and merge again."
		}
		notices = append(notices, notice)
	}
	return notices
}

func (l ledger) moreTime() string {
	switch {
	case l.run.Manifest.Ending == store.OutOfBudget:
		return "The budget ran out: raise it, or go on with --resume."
	case len(l.run.Manifest.Faults) > 0:
		// A resumed run keeps the files of the scenarios that it had begun.
		return "Mend the fault and sweep again; if it was the engine's, add --resume."
	}
	return "Repeat the command with --resume."
}

func (l ledger) leftOut() []Notice {
	notice := Notice{Kind: LeftOut, Next: l.moreTime()}
	lacking, planned, empty := 0, 0, 0
	cells := l.cellsWhere(func(cell *PlannedCell) bool {
		trials := l.screened(cell.ID)
		planned += cell.Planned
		lacking += max(0, cell.Planned-trials)
		if trials == 0 {
			empty++
		}
		// A cell that was cut short above that size is mentioned, and can still be green.
		notice.Inconclusive = notice.Inconclusive || trials < min(cell.Planned, gate.EnoughTrials)
		return trials < cell.Planned
	})
	notice.Text = fmt.Sprintf(" fewer trials than planned: %d of the sweep's %d were left out", lacking, planned)
	if empty > 0 {
		notice.Text += ", and " + counted(empty, "cell has", "cells have") + " none"
	}
	notice.Text += "."
	return about(cells, "cell has", "cells have", notice)
}

func (l ledger) accept() string {
	if l.run.Manifest.Shards != nil && !l.run.IsMerged() && l.run.Manifest.Shards.Of > 1 {
		return "merge the shards and `racelab accept` the result"
	}
	return "`" + cmdline.Line("accept", l.run.Dir, "--baseline", cmp.Or(l.stored.Baseline, "FILE")) + "`"
}

func (l ledger) ifMeant() string { return "If that is meant: " + l.accept() + "." }

func (l ledger) firstNight() []Notice {
	if l.baseline != nil || l.onlyRecipes() {
		return nil
	}
	text := "There is no baseline yet"
	if l.stored.Baseline != "" {
		text += " at " + l.stored.Baseline
	}
	return []Notice{{
		Kind: FirstNight, Inconclusive: true, Text: text + ", so cells were compared only with their expectations.",
		Next: "To make this run the baseline: " + l.accept() + ".",
	}}
}

// gapNotices gives the gaps, which every report lists, a place among the notices and a way out.
func (l ledger) gapNotices(gaps []verdict.Gap) []Notice {
	if len(gaps) == 0 {
		return nil
	}
	notice := Notice{Kind: NoEvidence, Inconclusive: true, Text: " short of evidence: " + gaps[0].Text + "."}
	if len(gaps) > 1 {
		notice.Text = fmt.Sprintf(" short of evidence: %s (and %d more).", gaps[0].Text, len(gaps)-1)
	}
	if slices.ContainsFunc(gaps, func(gap verdict.Gap) bool { return lo.HasKey(l.accepted, gap.Cell) }) {
		notice.Next = l.ifMeant()
	}
	return about(lo.UniqMap(gaps, func(gap verdict.Gap, _ int) string { return gap.Cell }), "cell is", "cells are", notice)
}

// builds gives a cell's subject in the baseline and tonight's, if it has both.
func (l ledger) builds(cell *PlannedCell) (then, now store.Subject, found bool) {
	if !l.known(cell) {
		return then, now, false
	}
	then, _ = l.baseline.Subject(l.accepted[cell.ID].Subject)
	now, found = subjectOf(l.run, then.Name)
	return then, now, found
}

func (l ledger) differsIn(way store.Difference, cell *PlannedCell) bool {
	then, now, found := l.builds(cell)
	return found && slices.Contains(then.Differences(now), way)
}

func (l ledger) changed(cell *PlannedCell) bool {
	then, now, built := l.builds(cell)
	shim := l.accepted[cell.ID].Condition.Shim()
	return l.known(cell) && cell.Definition != l.accepted[cell.ID].Definition || built && then.Shims[shim] != now.Shims[shim]
}

func (l ledger) planNotices() []Notice {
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
func (l ledger) blindSpots() []Notice {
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

func (l ledger) otherHosts() []Notice {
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

func movedCells(moves []Move, is func(Move) bool) []string {
	return lo.Uniq(lo.FilterMap(moves, func(m Move, _ int) (string, bool) { return m.Cell, is(m) }))
}

func (l ledger) moveNotices(moves []Move) []Notice {
	// worse names the first move for the worse that has a status, after the notice's text.
	worse := func(status gate.Status, one, many string, notice Notice) []Notice {
		is := func(m Move) bool { return m.Status == status && m.Worse && !m.Red }
		if first, found := lo.Find(moves, is); found {
			notice.Inconclusive, notice.Text = true, notice.Text+": "+first.sinceBaseline()+"."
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
		about(movedCells(moves, func(m Move) bool { return m.Status == gate.Pending && !m.Worse }), "cell looks", "cells look", Notice{
			Kind: Unconfirmed, Text: " better than the baseline, and the confirmation did not finish.",
		}),
		worse(gate.Unjudged, "cell is", "cells are", Notice{
			Kind: Unjudged, Next: l.ifMeant(), Text: " worse than the baseline, and the build that ran beside tonight's does not clear the change",
		}),
		worse(gate.OutsideBand, "cell is", "cells are", Notice{
			Kind: OutsideBand, Text: " worse than the baseline, and without the baseline's own build nothing tells whether the code or the host changed",
			Next: "Fetch the baseline's commit, or accept a run of committed code.",
		}),
		about(movedCells(moves, func(m Move) bool { return m.Status == gate.HostChanged }), "cell", "cells", Notice{
			Kind: HostChanged, Text: " moved, and so did the baseline's own build when run beside tonight's: the host changed, not the code.",
		}),
		about(movedCells(moves, func(m Move) bool { return otherImage[m.Cell] }), "cell's", "cells'", Notice{
			Kind: OtherImage, Text: " baseline build ran in an image other than the one that was accepted, so a move of both builds is not put down to the host.",
			Next: "To keep images, use `racelab images save` and `load`.",
		}),
	)
	for _, differs := range lo.Compact(lo.UniqMap(moves, func(m Move, _ int) string { return m.Rebuilt.Differs })) {
		cells := movedCells(moves, func(m Move) bool { return m.Rebuilt.Differs == differs })
		notices = append(notices, about(cells, "cell's", "cells'", Notice{
			Kind: OtherBuild, Text: " baseline build differs from the accepted one in " + differs + ", so a move of both builds is not put down to the host.",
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
func (l ledger) otherImages() map[string]bool {
	containers := lo.KeyBy(l.run.Containers, func(c store.Container) int { return c.Number })
	other := map[string]bool{}
	for _, block := range l.run.Blocks {
		if id, beside := strings.CutSuffix(block.Cell, "#"+StageBaseline); beside && containers[block.Container].ImageID != l.accepted[id].ImageID {
			other[id] = true
		}
	}
	return other
}
