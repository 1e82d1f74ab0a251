package counterpart

import (
	"path"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
)

// Alike tells whether two revisions of a test fail at one check. It allows for new names, a new layout and new words.
// That is too lenient for anything but two trials under one recipe.
func Alike(a, b failure.Failure) bool {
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
	if x.Text == "" || y.Text == "" {
		return said(a) == said(b)
	}
	// Of a statement on several lines, only the first may be known.
	own, other := shape(x.Text), shape(y.Text)
	return strings.HasPrefix(own, other) || strings.HasPrefix(other, own) || x.Guard != "" && x.Guard == y.Guard
}

func said(f failure.Failure) string {
	return strings.TrimPrefix(f.Signature, path.Base(f.Frames[0].File)+": ")
}
