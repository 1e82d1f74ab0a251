package failure

import (
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// Same tells whether two failures are one, even if they come from different revisions, from a log or from an older run.
func Same(a, b Failure) bool {
	if b.Rough || len(b.Frames) == 0 && !a.Rough {
		a, b = b, a // a is the one of which less is known
	}
	switch {
	case !sameTest(a, b):
		return false
	case a.Rough && a.resembles(b):
		return true
	case len(a.Frames) == 0:
		return a.Signature == b.Entry() || a.Signature == b.Signature && !b.SharedWords
	}
	ownWords := !a.SharedWords && !b.SharedWords
	return a.Kind == b.Kind && a.Variant == b.Variant &&
		slices.EqualFunc(a.identifying(), b.identifying(), func(x, y Frame) bool { return sameLine(x, y, ownWords) })
}

// sameTest lets one name lack its package. A log may not say in which test a goroutine crashed.
func sameTest(a, b Failure) bool {
	short, long := a.steadyTest(), b.steadyTest()
	if len(short) > len(long) {
		short, long = long, short
	}
	if short == "" && long != "" {
		return len(a.Frames) > 0 && len(b.Frames) > 0 && a.Kind != Assertion
	}
	function, _, _ := strings.Cut(short, "/")
	return short == long || strings.HasSuffix(long, "."+short) && (a.Rough || !strings.Contains(function, "."))
}

// sameLine lets the condition of an assertion change, if it has words that no other has.
func sameLine(a, b Frame, ownWords bool) bool {
	if a.Text == "" || b.Text == "" {
		return path.Base(a.File) == path.Base(b.File) && a.Line == b.Line && (a.Line > 0 || a.Func == b.Func)
	}
	return a.owner() == b.owner() && a.Text == b.Text && a.Ordinal == b.Ordinal &&
		(a.Guard == b.Guard || ownWords && strings.Contains(a.Text, `"`))
}

// varying is what two machines print differently for one failure: the checksum that ends a long
// signature, the directories of the checkout, and words with digits. Only some of Node's reporters print an error's name.
var varying = lazy.Regexp(`^\w*Error( \[\w+\])?: |\.\.\. #[0-9a-f]{8}$|(/[\w.@+-]+)+/|[\w-]*\d[\w-]*`)

var checksum = lazy.Regexp(`\.\.\. #[0-9a-f]{8}$`)

// resembles goes by functions and words, since the lines of f may have moved.
func (f Failure) resembles(seen Failure) bool {
	switch {
	case f.Kind != "" && seen.Kind != "" && f.Kind != seen.Kind:
		return false
	case f.Kind == Hang:
		return seen.Kind == Hang
	case len(f.Frames) > 0 && len(seen.Frames) > 0 && f.Kind != Assertion:
		return f.Variant == seen.Variant && slices.Equal(f.owners(), seen.owners())
	case f.Signature == "":
		return true
	}
	a, b := varying().ReplaceAllString(f.Signature, ""), varying().ReplaceAllString(seen.Signature, "")
	// Values of other lengths move the place at which a long signature is cut.
	if checksum().MatchString(f.Signature) || checksum().MatchString(seen.Signature) {
		shared := min(len(a), len(b)) * 9 / 10
		return shared > 0 && a[:shared] == b[:shared]
	}
	// pytest's summary cuts a message at the terminal's width.
	if start, cut := strings.CutSuffix(a, "..."); cut {
		return strings.HasPrefix(b, start)
	}
	return a == b
}

// owners are the function that crashed, or the two that met.
func (f Failure) owners() []string {
	if f.Kind != DataRace {
		return []string{f.Frames[0].owner()}
	}
	var owners []string
	for _, frame := range f.Frames {
		owners = append(owners, frame.owner())
	}
	slices.Sort(owners)
	return owners
}
