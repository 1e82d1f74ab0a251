// Package reach says what can affect a test in any schedule: the declarations that its source leads to, the
// other inputs of its binary, and the files that it may read. It never asks what a trial ran.
package reach

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/store"
)

// A part is a declaration, a file, or another input of the tests.
type part struct {
	sum         sum
	file        string // from the copied directory; empty if it is no file's
	first, last int    // its lines; zero for all
}

// A sum stands for a part. Sums add up, so that their order does not matter.
type sum [2]uint64

func sumOf(words ...string) sum {
	hash := sha256.Sum256([]byte(strings.Join(words, "\x00")))
	return sum{binary.BigEndian.Uint64(hash[:8]), binary.BigEndian.Uint64(hash[8:])}
}

// Tree is one revision of a subject. It is safe for concurrent use.
type Tree struct {
	files    *files
	programs *programs // nil where any source file may matter to any test
	compiler *part
	linked   *part    // every file that Go compiled, wherever it lies
	command  []string // its words and variables may name files
	has      map[sum]bool
}

// Read takes a subject that was made with its Linked packages, if it has Go tests.
func Read(subject *plan.Subject, archives store.Archives) (*Tree, error) {
	id := subject.Stored.Identity
	t := &Tree{
		compiler: &part{sum: sumOf(id.Compiler)}, linked: &part{sum: sumOf(id.Linked)},
		has: map[sum]bool{},
	}
	for line := range strings.Lines(subject.Stored.Written) {
		if !strings.HasPrefix(line, "files:") {
			t.command = append(t.command, wordsIn(line)...)
		}
	}
	var err error
	if t.files, err = readFiles(subject.Stored, archives); err != nil {
		return nil, fmt.Errorf("read the copied files: %w", err)
	}
	if len(subject.Linked) > 0 {
		t.programs = readPrograms(subject.Linked)
		for _, p := range t.programs.parts() {
			t.has[p.sum] = true
		}
	}
	for p := range t.everything() {
		t.has[p.sum] = true
	}
	return t, nil
}

// Any stands for a test that may depend on anything.
const Any = ""

// Digest changes with all that can affect a test. The layout and comments of Go code count only for
// one that can see line numbers.
func (t *Tree) Digest(test string) string {
	var total sum
	for p := range t.of(test) {
		total[0], total[1] = total[0]+p.sum[0], total[1]+p.sum[1]
	}
	return fmt.Sprintf("%016x%016x", total[0], total[1])
}

// far is the distance of what a test does not name: a file, or the set-up of a package.
const far = 1 << 10

// of gives the parts that can affect a test, the nearest first, each with the number of steps to it.
func (t *Tree) of(test string) iter.Seq2[*part, int] {
	file, _, isPython := strings.Cut(test, "::")
	declared := t.programs.test(test)
	if declared == nil && !isPython {
		return t.everything()
	}
	return func(yield func(*part, int) bool) {
		uses := use{words: slices.Clone(t.command), ownFile: file}
		if !isPython && !declared.visit(&uses, yield) {
			return
		}
		for _, p := range t.files.readBy(uses, isPython) {
			distance := far
			if p.file == file {
				distance = 0
			}
			if !yield(p, distance) {
				return
			}
		}
		yield(t.compiler, far)
	}
}

func (t *Tree) everything() iter.Seq2[*part, int] {
	return func(yield func(*part, int) bool) {
		for _, f := range t.files.all {
			if !yield(&f.part, far) {
				return
			}
		}
		_ = yield(t.compiler, far) && yield(t.linked, far)
	}
}
