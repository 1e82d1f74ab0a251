package sweep

import (
	"cmp"
	"fmt"
	"slices"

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
func (l logbook) notices(g *Gate, gaps []verdict.Gap) []Notice {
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

func (l logbook) cellsWhere(is func(*PlannedCell) bool) []string {
	return lo.FilterMap(l.stored.Cells, func(cell *PlannedCell, _ int) (string, bool) { return cell.ID, is(cell) })
}

func (l logbook) known(cell *PlannedCell) bool { return lo.HasKey(l.accepted, cell.ID) }

func (l logbook) onlyRecipes() bool {
	return len(l.stored.Cells) > 0 && lo.EveryBy(l.stored.Cells, func(cell *PlannedCell) bool { return cell.Recipe != "" })
}

func (l logbook) runNotices() []Notice {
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

func (l logbook) moreTime() string {
	switch {
	case l.run.Manifest.Ending == store.OutOfBudget:
		return "The budget ran out: raise it, or go on with --resume."
	case len(l.run.Manifest.Faults) > 0:
		// A resumed run keeps the files of the scenarios that it had begun.
		return "Mend the fault and sweep again; if it was the engine's, add --resume."
	}
	return "Repeat the command with --resume."
}

func (l logbook) leftOut() []Notice {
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

func (l logbook) accept() string {
	if l.run.Manifest.Shards != nil && !l.run.IsMerged() && l.run.Manifest.Shards.Of > 1 {
		return "merge the shards and `racelab accept` the result"
	}
	return "`" + cmdline.Line("accept", l.run.Dir, "--baseline", cmp.Or(l.stored.Baseline, "FILE")) + "`"
}

func (l logbook) ifMeant() string { return "If that is meant: " + l.accept() + "." }

func (l logbook) firstNight() []Notice {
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
func (l logbook) gapNotices(gaps []verdict.Gap) []Notice {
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
