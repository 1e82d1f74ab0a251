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
)

// enoughTrials is the size at which the gate's power is measured. A cell that was cut short above it
// is mentioned, and can still be green.
const enoughTrials = 100

func (l ledger) notices(moves []Move) []Notice {
	notices := slices.Concat(l.runNotices(), l.leftOut(), l.baselineNotices(), l.moveNotices(moves))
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
		notice.Inconclusive = notice.Inconclusive || trials < min(cell.Planned, enoughTrials)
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

func (l ledger) baselineNotices() []Notice {
	if l.baseline == nil && l.onlyRecipes() {
		return nil
	}
	if l.baseline == nil {
		text := "There is no baseline yet"
		if l.stored.Baseline != "" {
			text += " at " + l.stored.Baseline
		}
		return []Notice{{
			Kind: FirstNight, Inconclusive: true, Text: text + ", so cells were compared only with their expectations.",
			Next: "To make this run the baseline: " + l.accept() + ".",
		}}
	}
	meant := "If that is meant: " + l.accept() + "."
	added := l.cellsWhere(func(cell *PlannedCell) bool { return !l.known(cell) && cell.Recipe == "" })
	changed := l.cellsWhere(func(cell *PlannedCell) bool {
		return l.known(cell) && cell.Definition != l.accepted[cell.ID].Definition
	})
	return slices.Concat(
		about(added, "new cell is", "new cells are", Notice{
			Kind: NewCell, Inconclusive: true, Next: meant, Text: " not in the baseline, and had nothing to be compared with.",
		}),
		about(l.stored.Missing, "cell of the baseline is", "cells of the baseline are", Notice{
			Kind: MissingCell, Inconclusive: true, Next: meant, Text: " missing from this sweep's plan.",
		}),
		about(changed, "cell's", "cells'", Notice{
			Kind: ChangedScenario, Inconclusive: true, Next: meant,
			Text: " scenario has changed since the baseline. The comparison is with the scenario as it was then.",
		}),
		l.otherHosts(),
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
	pending := func(worse bool) []string {
		return movedCells(moves, func(m Move) bool { return m.Status == gate.Pending && m.Worse == worse })
	}
	otherImage := l.otherImages()
	notices := slices.Concat(
		about(pending(true), "cell looks", "cells look", Notice{
			Kind: Unconfirmed, Inconclusive: true, Next: l.moreTime(), Text: " worse than the baseline, and the confirmation did not finish.",
		}),
		about(pending(false), "cell looks", "cells look", Notice{
			Kind: Unconfirmed, Text: " better than the baseline, and the confirmation did not finish.",
		}),
		about(movedCells(moves, func(m Move) bool { return m.Status == gate.OutsideBand && m.Worse }), "cell is", "cells are", Notice{
			Kind: OutsideBand, Inconclusive: true, Text: " worse than the baseline, and without the baseline's own build nothing tells whether the code or the host changed.",
			Next: "Fetch the baseline's commit, or accept a run of committed code.",
		}),
		about(movedCells(moves, func(m Move) bool { return m.Status == gate.HostChanged }), "cell", "cells", Notice{
			Kind: HostChanged, Text: " moved, and so did the baseline's own build when run beside tonight's: the host changed, not the code.",
		}),
		about(movedCells(moves, func(m Move) bool { return otherImage[m.Cell] }), "cell's", "cells'", Notice{
			Kind: OtherImage, Text: " baseline build ran in an image other than the one that was accepted, so a move that the image caused counts as the host's.",
		}),
	)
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
