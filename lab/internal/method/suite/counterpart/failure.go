package counterpart

import (
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Alike tells whether a failure of the first build and one of the other are at one check. It allows for new names, a
// new layout and new words. That is too lenient for anything but two trials under one recipe.
func (m *Map) Alike(a, b failure.Failure) bool {
	b.Test = a.Test
	switch {
	case failure.SameIfSplit(a, b):
		return true
	case a.Kind != b.Kind:
		return false
	case a.Kind == failure.Hang || len(a.Frames) == 0 || len(b.Frames) == 0:
		return a.Kind == failure.Hang || a.Signature == b.Signature
	}
	x, y := a.Frames[0], b.Frames[0]
	if x.File == y.File && m.keeps(x.File, a.Variant, b.Variant, strings.Count) {
		return false
	}
	if same, known := m.areTwins(x, y); known {
		// Checks that share a helper differ in the line that calls it.
		callers, known := m.areTwins(a.Frames[len(a.Frames)-1], b.Frames[len(b.Frames)-1])
		return same && (callers || !known)
	}
	if x.Text == "" || y.Text == "" {
		return said(a) == said(b)
	}
	if x.File == y.File && m.keeps(x.File, x.Text, y.Text, countLines) {
		return false
	}
	// Of a statement on several lines, only the first may be known.
	own, other := shape(x.Text), shape(y.Text)
	return strings.HasPrefix(own, other) || strings.HasPrefix(other, own) || x.Guard != "" && shape(x.Guard) == shape(y.Guard)
}

// keeps is true if both builds have one of two different texts in a file. Neither is then the other under new names.
func (m *Map) keeps(file, own, theirs string, count func(in, text string) int) bool {
	stays := func(text, from, to string) bool { return count(from, text) > 0 && count(to, text) >= count(from, text) }
	return own != theirs && own != "" && theirs != "" &&
		(stays(theirs, m.theirText(file), m.ownText(file)) || stays(own, m.ownText(file), m.theirText(file)))
}

func countLines(in, line string) int {
	return lo.CountBy(strings.Split(in, "\n"), func(other string) bool { return strings.TrimSpace(other) == line })
}

// areTwins goes by the statements' places in their function, since many checks read alike but for their names.
// It does not know where the two are in different functions, or where neither has a twin.
func (m *Map) areTwins(own, theirs failure.Frame) (same, known bool) {
	at := func(s wire.Statement, frame failure.Frame) bool { return s.File == frame.File && s.Line == frame.Line }
	all := lo.FromPtr(m.table).Statements
	first, found := lo.Find(all, func(s wire.Statement) bool { return at(s, own) })
	if !found {
		return false, false
	}
	others := m.to[m.function(functionOf(first.Site))]
	if !slices.ContainsFunc(others, func(s wire.Statement) bool { return at(s, theirs) }) {
		return false, false
	}
	for id, twin := range align(m.from[functionOf(first.Site)], others, 0) {
		isOwn, isTheirs := at(all[id], own), at(twin, theirs)
		same, known = same || isOwn && isTheirs, known || isOwn || isTheirs
	}
	return same, known
}

func said(f failure.Failure) string {
	return strings.TrimPrefix(f.Signature, path.Base(f.Frames[0].File)+": ")
}
