package failure

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// Each rule here allows for one more difference than Same or Key does, for a caller that expects it.

// MayBeSame is also true where too little is known to tell them apart: a run that was stored without
// frames may have any line of the test's output for a signature.
func MayBeSame(a, b Failure) bool {
	return Same(a, b) || a.Test != "" && sameTest(a, b) && (len(a.Frames) == 0) != (len(b.Frames) == 0)
}

// SameIfSplit is Same for two builds, of which one may have a line such as `go func() { ch <- 1 }()` on several.
func SameIfSplit(a, b Failure) bool {
	has := func(whole, piece string) bool {
		return piece != "" && whole != piece && strings.Contains(whole, "{ ") && strings.Contains(whole, piece)
	}
	b.Frames = slices.Clone(b.Frames)
	for i := range min(len(a.Frames), len(b.Frames)) {
		if x, y := a.Frames[i], b.Frames[i]; a.Kind != Assertion && x.owner() == y.owner() && (has(x.Text, y.Text) || has(y.Text, x.Text)) {
			b.Frames[i] = x
		}
	}
	return Same(a, b)
}

// SameIfMoved is Same after an edit, which can move the line that a signature without frames names.
func SameIfMoved(a, b Failure) bool {
	return Same(a, b) || len(a.Frames)+len(b.Frames) == 0 && Same(a.unplaced(), b.unplaced())
}

// position is a file and line in a signature.
var position = lazy.Regexp(`[\w./-]+\.[a-z]{1,4}:\d*:? ?`)

func (f Failure) unplaced() Failure {
	return Failure{Signature: position().ReplaceAllString(strings.TrimPrefix(f.Signature, f.Test+": "), "")}
}

// SameIfReworded is for trials of one build, in which a failure without frames may read differently each time.
func SameIfReworded(a, b Failure) bool {
	return a.Key() == b.Key() || a.Test == b.Test && a.Kind == b.Kind && len(a.Frames)+len(b.Frames) == 0
}

// SameIfRenamed is for a test that may have a new name, so it goes by the words that failed alone.
func SameIfRenamed(a, b Failure) bool {
	if len(a.Frames) > 0 && len(b.Frames) > 0 && a.Frames[0].Text != "" {
		return a.Kind == b.Kind && a.Frames[0].Text == b.Frames[0].Text
	}
	return a.Kind == b.Kind && a.Signature == b.Signature
}
