package hunt

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/testkind"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
	"github.com/racelab/racelab/lab/internal/vary/cpu"
)

func (h *hunter) showSource(f *Finding) {
	const around = 3
	for _, end := range f.Ends() {
		end.SourceFrom, end.Source = rewrite.Excerpt(h.Subject.Sources[end.File], end.Line, around)
	}
}

// tryPatch writes a finding's holds as a patch, and measures how often the patched tests fail with no hold.
func (h *hunter) tryPatch(f *finding, failed *wire.Trace) {
	var others []search.Change
	if slices.Contains(f.lead.Changes, search.Change(cpu.OneProcessor)) {
		others = append(others, cpu.OneProcessor)
	}
	if h.NoPatch || f.Late == nil || len(f.lead.Setting().Axes) > len(others) || h.experiment.Dir() == "" || h.Stopped() {
		return
	}
	lacks := func(why string) {
		h.warnf("There is no patch for %s: %s. Run %s instead, or give its reader the script that racelab evidence writes.",
			subjectOf(f.Failure.Test), why, cmdline.Line("run", filepath.Join(h.experiment.Dir(), f.Recipe)))
	}
	if i := slices.IndexFunc(f.Holds, func(hold wire.Hold) bool { return strings.HasPrefix(hold.At.File, "../") }); i >= 0 {
		lacks(f.Holds[i].At.File + " is outside the directory that was copied, as it would not be from the directory of go.work")
		return
	}
	if packages := h.dependencies(f.Holds); len(packages) > 0 {
		lacks("the hold is in " + packages[0] + ", which is not among your files")
		return
	}
	usual := new(wire.Trace)
	if len(h.statements.Passing) > 0 {
		usual = h.statements.Passing[0]
	}
	text, err := testkind.Patch(h.statements.Table, h.Subject.Sources, f.Holds, rewrite.Seen{Usual: usual.Counts, Held: cmp.Or(failed, usual).Counts, Bubbled: f.lead.Failing().Bubbled})
	patch := &Patch{File: strings.TrimSuffix(strings.Replace(f.Recipe, h.Prefix+"recipe", h.Prefix+"repro", 1), ".yaml") + ".patch", Text: text, OneProcessor: len(others) > 0}
	if err == nil {
		err = h.measurePatch(f, patch, search.Candidate{Changes: others})
	}
	switch {
	case err != nil:
		lacks(err.Error())
	case patch.Failures > 0 || patch.Trials == 0:
		f.Patch = patch
	default:
		lacks("the one that was written failed " + patch.Fraction() + " trials as the recipe does")
		h.fail(os.Remove(filepath.Join(h.experiment.Dir(), patch.File)))
	}
}

// patchedLab runs another build's trials, with no hold.
type patchedLab struct {
	*lab
	cell  *plan.Cell
	delay time.Duration
}

func (p patchedLab) Run(r search.Request) []search.Trial {
	return p.run(r, plan.Block{Cell: p.cell, Count: 1}, p.limitOf(r, p.delay))
}

func (h *hunter) measurePatch(f *finding, patch *Patch, under search.Candidate) error {
	const allowed, fewest = time.Second, 10
	h.notef("building %s", patch.File)
	if err := writeFile(h.experiment, patch.File, patch.Text); err != nil {
		return err
	}
	patched, err := h.build(experiment.Variant{Patch: filepath.Join(h.experiment.Dir(), patch.File)})
	if err != nil {
		return err
	}
	cell := plan.NewCell(patched, h.Arm, h.conditionOf(under)).InStage(stagePatch + "-" + patched.Stored.ID[:8])
	defer h.experiment.Retire(cell)
	r := search.Request{Candidate: under, Purpose: search.Measure, Patient: !f.Hang, Lasts: f.lead.Lasts}
	// The patched build needs containers of its own, so it gets fewer trials rather than more containers.
	count := min(h.Trials, max(int(allowed/h.Takes(r)), fewest))
	if h.Takes(r) > allowed {
		count = FewestTrials
	}
	opened := h.opened
	h.opened = nil
	defer func() { h.opened = opened }()
	aside := search.New(search.Options{Lab: patchedLab{h.lab, cell, f.lead.Setting().Delay}})
	// A patch that hangs where the recipe does not shows some other failure, and each trial of it is long.
	for _, t := range aside.Trials(r, count, func(t search.Trial) bool { return t.TimedOut && !f.Hang }) {
		if patch.Trials++; isLike(t, f) || slices.ContainsFunc(t.Failures(), func(seen failure.Failure) bool { return failure.SameIfSplit(seen, f.Failure) }) {
			patch.Failures++
		}
	}
	return nil
}
