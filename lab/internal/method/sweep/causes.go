package sweep

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/store"
)

// What the search for a red night's causes adds to its run.
const (
	CausesFile = "causes.json"
	CausesDir  = "causes" // each bisection and hunt is a run of its own in here
)

// Cause is what is known of why a move is red.
type Cause struct {
	Cell    string `json:"cell"`
	Latency string `json:"latency,omitempty"`
	Tail    bool   `json:"tail,omitempty"`
	Test    string `json:"test,omitempty"`
	// Baseline and Tonight are nil for files outside git.
	Baseline *store.Revision `json:"baseline_revision"`
	Tonight  *store.Revision `json:"tonight_revision"`
	// Commit is the first with the move, and Parent the one before it. They are nil until it is found.
	Commit *bisect.Commit `json:"commit"`
	Parent *bisect.Commit `json:"parent,omitempty"`
	// Scenario is the cell alone, without private values.
	Scenario string  `json:"scenario,omitempty"`
	Bisect   *Search `json:"bisect,omitempty"`
	Hunt     *Search `json:"hunt,omitempty"`
}

// Search is what came of a bisection or a hunt.
type Search struct {
	Run     string `json:"run,omitempty"` // from the night's directory; empty where no trial ran
	Finding string `json:"finding"`
	// Final says that more time would not help.
	Final  bool   `json:"final"`
	Recipe string `json:"recipe,omitempty"` // a hunt's, as text
}

func (s *Search) isOpen() bool { return s == nil || !s.Final }

type storedCauses struct {
	Format int     `json:"format"`
	Causes []Cause `json:"causes"`
}

func (c Cause) isOf(m Move) bool {
	return c.Cell == m.Cell && c.Latency == m.Latency && c.Tail == m.Tail && c.Test == m.Test
}

// accountsFor tells whether another move of the same cell only follows from this one.
func (m Move) accountsFor(other Move) bool {
	switch {
	case m.Cell != other.Cell || other.Test != "":
		return false
	case other.Latency == "":
		return m.Test != ""
	case m.Latency == other.Latency:
		return other.Tail && !m.Tail
	}
	return other.Latency == summary.TrialLatency && m.Latency != "" && (other.Tail || !m.Tail)
}

// causes puts first one move of each kind, since its other cells are likely to share its cause.
func (l logbook) causes(red []Move) []Cause {
	if len(red) == 0 {
		return nil
	}
	// The verdict does not depend on this file, and another search replaces a damaged one.
	var stored storedCauses
	if l.run.ReadFile(CausesFile, &stored) != nil {
		stored.Causes = nil
	}
	var first, others []Cause
	seen := map[[3]string]bool{}
	for _, m := range red {
		if slices.ContainsFunc(red, func(by Move) bool { return by.accountsFor(m) }) {
			continue
		}
		cause := lo.FindOrElse(stored.Causes, Cause{Cell: m.Cell, Latency: m.Latency, Tail: m.Tail, Test: m.Test}, func(c Cause) bool { return c.isOf(m) })
		then, now, _ := l.builds(l.planned(m.Cell))
		cause.Baseline, cause.Tonight = then.Revision, now.Revision
		if kind := [3]string{then.Name, m.Latency, m.Test}; seen[kind] {
			others = append(others, cause)
		} else {
			first, seen[kind] = append(first, cause), true
		}
	}
	return append(first, others...)
}

// moveOf is the red move that a cause is of.
func (g *Gate) moveOf(c Cause) Move {
	move, _ := lo.Find(g.Regressions(), c.isOf)
	return move
}

// HasEveryCommit tells whether each cause has been traced to a commit.
func (g *Gate) HasEveryCommit() bool {
	return lo.EveryBy(g.Causes, func(c Cause) bool { return c.Commit != nil })
}

// culpritSentence names the commit of a move, or of the one that accounts for it.
func (g *Gate) culpritSentence(m Move) string {
	cause, found := lo.Find(g.Causes, func(c Cause) bool { return c.Commit != nil && (c.isOf(m) || g.moveOf(c).accountsFor(m)) })
	if !found {
		return ""
	}
	return " It began at " + commitText(*cause.Commit) + "."
}

func commitText(c bisect.Commit) string {
	return "commit " + c.Short() + " (" + cmp.Or(c.Subject, "no subject") + ")"
}
