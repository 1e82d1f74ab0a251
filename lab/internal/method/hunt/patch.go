package hunt

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
)

func (h *hunter) showSource(f *Finding) {
	const around = 3
	for _, end := range lo.Compact([]*End{f.Late, f.First}) {
		end.SourceFrom, end.Source = rewrite.Excerpt(h.Subject.Sources[end.File], end.Line, around)
	}
}

// tryPatch writes a finding's holds as a patch, and measures how often the patched tests fail with no hold.
func (h *hunter) tryPatch(l *lead, f *Finding, failed *wire.Trace) {
	if h.NoPatch || !l.onStatements() || len(l.cpu) > 0 || h.lab.Dir() == "" || h.stopped() {
		return
	}
	if outside, found := lo.Find(f.Holds, func(hold wire.Hold) bool { return strings.HasPrefix(hold.At.File, "../") }); found {
		h.warnf("There is no patch for %s: %s is outside the directory that was copied. Hunt from the directory of go.work to get one.", subjectOf(l.test), outside.At.File)
		return
	}
	usual := lo.FirstOr(tracesOf(h.passing), &wire.Trace{})
	text, err := rewrite.Patch(h.Subject.Statements, h.Subject.Sources, f.Holds, rewrite.Counts{Usual: usual.Counts, Held: cmp.Or(failed, usual).Counts})
	patch := &Patch{File: strings.TrimSuffix(strings.Replace(f.Recipe, h.Prefix+"recipe", h.Prefix+"repro", 1), ".yaml") + ".patch", Text: text}
	var patched *plan.Subject
	if err == nil {
		patched, err = h.buildPatched(patch)
	}
	if err != nil {
		h.warnf("There is no patch for %s: %v.", subjectOf(l.test), err)
		return
	}
	h.notef("running %s with no hold", patch.File)
	// The patched build needs containers of its own, so it gets fewer trials rather than more containers.
	const allowed, fewest = 2 * time.Second, 10
	r := request{stage: stagePatch + "-" + patched.Stored.ID[:8], patient: true, subject: patched}
	r.count = min(h.Trials, lo.Ternary(l.slow, FewestTrials, max(int(allowed/h.inFull(l)), fewest)))
	defer h.lab.Retire(h.cell(r))
	// A patch that hangs where the recipe does not shows some other failure, and each trial of it is long.
	hangsAnew := func(t trial) bool { return t.TimedOut && !f.Hang }
	var trials []trial
	if !l.slow {
		first := r
		first.count, r.count = 1, r.count-1
		trials = h.run(first)
	}
	if !slices.ContainsFunc(trials, hangsAnew) {
		trials = append(trials, h.measure(r, lo.Ternary(h.inFull(l) > 2*allowed/fewest, h.inFull(l), 0))...)
	}
	patch.Score = store.Score{Trials: len(trials), Failures: tally(lo.Reject(trials, func(t trial, _ int) bool { return hangsAnew(t) }), l.test).Failures}
	if patch.Failures > 0 || patch.Trials == 0 {
		f.Patch = patch
		return
	}
	h.warnf("There is no patch for %s: the one that was written failed %s trials as the recipe does.", subjectOf(l.test), patch.Fraction())
	h.fail(os.Remove(filepath.Join(h.lab.Dir(), patch.File)))
}

func (h *hunter) buildPatched(patch *Patch) (*plan.Subject, error) {
	h.notef("building %s", patch.File)
	defer func(started time.Duration) {
		took := h.budget.Elapsed() - started
		h.paused, h.budget.Limit = h.paused+took, h.budget.Limit+took
	}(h.budget.Elapsed())
	if err := writeFile(h.lab, patch.File, patch.Text); err != nil {
		return nil, err
	}
	written, err := scenario.Parse(patch.File, []byte(h.Subject.Stored.Written))
	if err != nil {
		return nil, err
	}
	written.PrivateEnv = h.Subject.Scenario.PrivateEnv
	return h.lab.Make(h.ctx, written, plan.Source{Patch: filepath.Join(h.lab.Dir(), patch.File)})
}
