package suite

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method/suite/code"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// A ledger has a file for each test, so that writing one costs the same in any suite, and shards can share it.
type ledger struct{ dir, runDir string }

// entry is what the next hunt needs to go on with a test.
type entry struct {
	Format int `json:"format"`
	Test
	Run     string   `json:"run"`
	Reaches []string `json:"reaches"` // keys of a code.Index
	Digest  string   `json:"digest"`
	Rounds  int      `json:"rounds"` // of the cheap pass
	Tried   []string `json:"tried,omitempty"`
	// PassedOver are failures over the threshold that holds within it bring about too.
	PassedOver []Acceptance `json:"passed_over,omitempty"`
	// Files has the recipes and patches by name, since the run that wrote them may be pruned.
	Files map[string]string `json:"files,omitempty"`
}

func openLedger(e *experiment.Experiment, question string) ledger {
	if e.Dir() == "" {
		return ledger{}
	}
	return ledger{dir: filepath.Join(e.Out, store.LedgerDir, shard.Hash(question)), runDir: e.Dir()}
}

func (l ledger) path(test string) string { return filepath.Join(l.dir, shard.Hash(test)+".json") }

func (l ledger) write(e entry) error {
	if l.dir == "" {
		return nil
	}
	e.Format, e.Run, e.Files = store.Format, filepath.Base(l.runDir), map[string]string{}
	e.Failures = lo.Filter(e.Failures, func(f Failure, _ int) bool { return f.Confirmed })
	for _, name := range e.files() {
		text, err := bounded.ReadFile(filepath.Join(l.runDir, *name), bounded.Patch)
		if err != nil {
			return err
		}
		e.Files[*name] = string(text)
	}
	if err := store.MakeOwnDir(l.dir); err != nil {
		return err
	}
	return store.WriteFile(l.path(e.Name), e)
}

// restore puts an entry's files into this run, which has none of its trials.
func (l ledger) restore(e *entry) (err error) {
	for _, name := range e.files() {
		*name = filepath.Base(*name)
		err = errors.Join(err, os.WriteFile(filepath.Join(l.runDir, *name), []byte(e.Files[*name]), 0o644))
	}
	for i := range e.Failures {
		e.Failures[i].Cell, e.Failures[i].ControlCell = "", ""
	}
	return err
}

// files points at the names of the test's files in the run's directory.
func (t *Test) files() (names []*string) {
	for i := range t.Failures {
		if !t.Failures[i].Unprovoked {
			names = append(names, t.Failures[i].Files()...)
		}
	}
	for i := range t.Timeouts {
		names = append(names, &t.Timeouts[i].Recipe)
	}
	return names
}

// recall gives a test as the last hunt left it, or as new if what it runs has changed since. An entry
// that cannot be read only costs the time to hunt its test again.
func (h *hunter) recall(name string) *test {
	t := &test{entry: entry{Test: Test{Name: name, State: Waiting, Together: len(h.listed) < 2}}, selection: name}
	like := h.likeIn(name)
	if h.Like != nil && len(like) == 0 || slices.ContainsFunc(h.Accepted, func(a Acceptance) bool {
		return a.Failure == "" && testkind.SameName(a.Test, t.result())
	}) {
		t.State = LeftOut
		return t
	}
	if len(like) == 1 && !h.isPytest() {
		subtest, _ := below(like[0].Test, name)
		t.selection += subtest
	}
	var last entry
	if h.Anew || h.ledger.dir == "" || store.ReadFile(h.ledger.path(name), &last) != nil || last.Name != name || last.Digest != h.digest(name, last.Reaches) {
		return t
	}
	if !last.stands() || h.ledger.restore(&last) != nil {
		return t
	}
	if len(last.Lacks) > 0 {
		t.selection = name
	}
	if last.State == Unsettled || len(last.Gaps) > 0 && last.State != Broken {
		last.State, last.Rounds, last.Tried, last.Together, last.Gaps = Waiting, 0, nil, false, nil
		last.PlacesTried, last.PlacesHeld = 0, 0
	}
	last.Together = last.Together || t.Together
	if t.entry = last; !t.State.isOpen() {
		t.Earlier = last.Run
	}
	return t
}

// stands is false where the cause of a result may lie outside the code, and costs little to see again:
// the test did not run, or failed with no help. An entry that counts no trials does not say whether it ran.
func (e *entry) stands() bool {
	return !slices.Contains([]State{Unfit, Skipped, Unchanged}, e.State) && (e.Trials > 0 || e.State == Broken) &&
		!slices.ContainsFunc(e.Failures, func(f Failure) bool { return f.Unprovoked || f.Test == nil })
}

// digest also covers what is accepted of the test, since a place was tried only for other failures.
func (h *hunter) digest(name string, reaches []string) string {
	accepted := lo.FilterMap(h.Accepted, func(a Acceptance, _ int) (string, bool) {
		return a.Test + a.Failure, a.concerns(testkind.ResultName(name))
	})
	return shard.Hash(append(accepted, h.outside, h.code.Digest(h.code.Calls(reaches)))...)
}

func (h *hunter) remember(t *test) error {
	if h.settle(t); t.State == LeftOut || t.Reaches == nil && !t.isUnsettled() {
		return nil
	}
	kept := t.entry
	// A failure after other tests depends on code that this test does not run.
	if t.Reaches == nil || slices.ContainsFunc(t.Failures, func(f Failure) bool { return len(f.After) > 0 }) {
		kept.Reaches = []string{code.Everything}
	}
	kept.Digest = h.digest(t.Name, kept.Reaches)
	return h.ledger.write(kept)
}

// outsideDigest stands for the compiled files beyond the copy, of which no trace need show whether a test uses them.
func outsideDigest(subject *plan.Subject) (string, error) {
	var digest source.Digest
	for i, file := range slices.Compact(slices.Sorted(slices.Values(subject.Outside))) {
		if err := digest.AddFile(strconv.Itoa(i), file); err != nil {
			return "", err
		}
	}
	return digest.String(), nil
}

func (h *hunter) readCode(subject *plan.Subject) (*code.Index, error) {
	archives := store.OpenArchives(h.lab.Out)
	if subject.Stored.Files == "" || !archives.Has(subject.Stored.Files) {
		return code.Unknown(subject.Stored.ID), nil
	}
	archive, err := os.Open(archives.Path(subject.Stored.Files))
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	index, err := code.Read(archive, subject.Stored.Programs)
	if err != nil {
		return nil, fmt.Errorf("read the copied files: %w", err)
	}
	return index, nil
}

// reaches lists the functions that ran in a watched trial, and the files that it opened.
func (h *hunter) reaches(seen experiment.Result) []string {
	table := h.Search.Subject.Statements
	if len(seen.Calls) == 0 && seen.Trace == nil || len(seen.Calls) >= wire.MaxWatchedCalls {
		return []string{code.Everything}
	}
	keys := []string{}
	if seen.Trace != nil {
		for id := range seen.Trace.Counts {
			keys = append(keys, h.code.At(table.Statements[id].File, table.Statements[id].Line))
		}
		for _, left := range table.Left {
			keys = append(keys, left.File) // no trace shows whether it ran
		}
	}
	for _, c := range seen.Calls {
		if name, copied := strings.CutPrefix(c.On, wire.WorkDir+"/"); copied && (c.Name == "open" || c.Name == "execve") {
			keys = append(keys, sourceOf(name))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// sourceOf gives the file from which Python compiled a cached one, and any other as it is.
func sourceOf(name string) string {
	dir, cached, isCached := strings.Cut("/"+name, "/__pycache__/")
	if !isCached {
		return name
	}
	module, _, _ := strings.Cut(cached, ".")
	return path.Join(".", dir, module+".py")
}

// findSites gives each test the line that declares it, or for pytest its file.
func (h *hunter) findSites() {
	declared := map[string]wire.Site{}
	if table := h.Search.Subject.Statements; table != nil {
		for _, s := range slices.Backward(table.Statements) {
			if s.Kind.Has(wire.KindTest) {
				site := wire.Site{File: s.File, Line: s.Line, Func: s.Func}
				declared[s.Func], declared[strings.TrimSuffix(s.Package, "_test")+"."+s.Func] = site, site
			}
		}
	}
	for _, t := range h.tests {
		if t.Site = declared[t.Name]; h.isPytest() {
			t.Site.File, _, _ = strings.Cut(t.Name, "::")
		}
	}
}
