package suite

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method/suite/reach"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// A ledger has a file for each test, so that writing one costs the same in any suite, and shards can share it.
type ledger struct{ dir, runDir string }

// entry is what the next hunt needs to go on with a test.
type entry struct {
	Format int `json:"format"`
	Test
	Run    string   `json:"run"`
	Digest string   `json:"digest"`
	Rounds int      `json:"rounds"` // of the cheap pass
	Tried  []string `json:"tried,omitempty"`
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

// recall gives a test as the last hunt left it, or as new if what it can reach has changed since. An entry
// that cannot be read only costs the time to hunt its test again.
func (h *hunter) recall(name string) *test {
	t := &test{entry: entry{Test: Test{Name: name, State: Waiting, Together: len(h.listed) < 2}}, selection: name}
	like := h.likeIn(name)
	if h.base != nil {
		if h.tree.Digest(name) == h.base.tree.Digest(name) {
			t.State = Unchanged
			return t
		}
		t.distance = h.tree.Distance(name, h.base.tree)
	}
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
	if h.Anew || h.ledger.dir == "" || store.ReadFile(h.ledger.path(name), &last) != nil || last.Name != name || last.Digest != h.digest(&last.Test) {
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
	// The ledger has nothing of an unchanged test, which this one may break.
	last.Together = last.Together && h.base == nil || t.Together
	if !last.State.isOpen() {
		last.Earlier = last.Run
	}
	if len(last.Failures) > 0 {
		t.recalled = &last
	} else {
		t.entry = last
	}
	return t
}

// repeatRecalled takes over an entry that has races only once each has failed its test again. Their cause may lie
// outside all that a digest covers. Any other test is hunted as a new one.
func (h *hunter) repeatRecalled(ctx context.Context) error {
	for _, t := range h.tests {
		if t.recalled == nil {
			continue
		}
		h.status("repeating the races that earlier hunts found")
		fresh, stands := t.entry, true
		t.entry, t.recalled = *t.recalled, nil
		t.Site, t.Named = fresh.Site, fresh.Named
		var err error
		for i := 0; i < len(t.Failures) && stands; i++ {
			h.relocate(t, &t.Failures[i])
			stands, err = h.repeats(ctx, t, t.Failures[i])
		}
		if !stands {
			t.entry = fresh
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// relocate follows a race's lines, which edits that are out of its test's reach may have moved.
func (h *hunter) relocate(t *test, f *Failure) {
	for _, end := range f.Ends() {
		if table := h.Search.Subject.Statements; table != nil {
			if now, err := table.Find(lo.FromPtr(end.From)); end.From != nil && err == nil {
				end.From = &now.Site
			}
			if now, err := table.Find(end.Site); err == nil {
				end.Site, end.SourceFrom = now.Site, end.SourceFrom+now.Line-end.Line
			}
		}
	}
	if f.EditedAt != nil {
		f.EditedAt = h.editBehind(t, *f)
	}
}

func (h *hunter) repeats(ctx context.Context, t *test, f Failure) (bool, error) {
	recipe, err := h.recipeOf(f)
	again := single{stage: stageAgain, tests: append(slices.Clone(f.After), t.selection), under: recipe}
	if f.Hang {
		again.limit = 5*wire.Duration(t.MS) + holds(f.Holds).total() + 5*time.Second
	}
	for trials := lo.Ternary(f.Under.Always(), 3, f.Under.Trials); trials > 0 && err == nil && !h.budget.Spent(); trials-- {
		var trial *experiment.Result
		if trial, err = h.once(ctx, again); trial != nil && slices.ContainsFunc(trial.Failures(), func(seen failure.Failure) bool {
			_, isSame := seen.First(func(one failure.Failure) bool { return sameIn(f.failure(), one) })
			return isSame || f.Hang && seen.Kind == failure.Hang
		}) {
			return true, err
		}
	}
	return false, err
}

// stands is false where the cause of a result may lie outside the code, and costs little to see again:
// the test did not run, or failed with no help. An entry that counts no trials does not say whether it ran.
func (e *entry) stands() bool {
	return !slices.Contains([]State{Unfit, Skipped, Unchanged}, e.State) && (e.Trials > 0 || e.State == Broken) &&
		!slices.ContainsFunc(e.Failures, func(f Failure) bool { return f.Unprovoked || f.Test == nil })
}

// digest also covers what is accepted of the test, since a place was tried only for other failures.
func (h *hunter) digest(t *Test) string {
	accepted := lo.FilterMap(h.Accepted, func(a Acceptance, _ int) (string, bool) { return a.Test + a.Failure, a.concerns(t.result()) })
	// A failure after other tests depends on code that this test does not reach.
	followsOthers := slices.ContainsFunc(t.Failures, func(f Failure) bool { return len(f.After) > 0 })
	return shard.Hash(append(accepted, h.tree.Digest(lo.Ternary(followsOthers, reach.Any, t.Name)))...)
}

func (h *hunter) remember(t *test) error {
	if h.settle(t); t.State == LeftOut || t.State == Unchanged {
		return nil
	}
	kept := t.entry
	kept.Failures = lo.Filter(kept.Failures, func(f Failure, _ int) bool { return f.Confirmed })
	kept.Digest = h.digest(&kept.Test)
	return h.ledger.write(kept)
}

// findSites gives each test the line that declares it, or for pytest its file.
func (h *hunter) findSites() {
	declared := map[string]wire.Site{}
	h.declared = declared
	if table := h.Search.Subject.Statements; table != nil {
		for _, s := range slices.Backward(table.Statements) {
			if s.Kind.Has(wire.KindTest) && s.Func != "" {
				site := wire.Site{File: s.File, Line: s.Line, Func: s.Func}
				declared[s.Func], declared[strings.TrimSuffix(s.Package, "_test")+"."+s.Func] = site, site
			}
		}
	}
	for _, t := range h.tests {
		if t.Site = declared[t.Name]; h.isPytest() {
			t.Site.File, _, _ = strings.Cut(t.Name, "::")
		} else if h.Search.Subject.HasLines() {
			method := classAndMethod.FindStringSubmatch(t.result())
			t.Site = cmp.Or(declared[path.Base(t.result())], declared[lo.NthOrEmpty(method, 1)+lo.NthOrEmpty(method, 2)])
		}
	}
}

// classAndMethod leaves out the package, an inner class and the parameters.
var classAndMethod = regexp.MustCompile(`(\w+)(?:\$\w+)*(\.\w+)(?:[({].*)?$`)
