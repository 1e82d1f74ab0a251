package suite

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/store"
)

// Acceptance is a known flake that the hunt does not look for.
type Acceptance struct {
	Test    string `json:"test"`
	Failure string `json:"failure,omitempty"` // a failure's Entry, or its signature; empty for any
	Why     string `json:"why,omitempty"`
}

// Check is called by scenario.Decode.
func (a *Acceptance) Check() error {
	if a.Test == "" {
		return errors.New("an accepted race needs `test`")
	}
	return nil
}

// ReadAccepted reads a file of known races.
func ReadAccepted(path string) ([]Acceptance, error) {
	text, err := bounded.ReadFile(path, bounded.Settings)
	if err != nil {
		return nil, fault.Inputf("--accepted: %w", err)
	}
	var file struct{ Accepted []Acceptance }
	err = scenario.Decode(path, text, &file)
	return file.Accepted, err
}

func acceptanceOf(f failure.Failure) Acceptance { return Acceptance{Test: f.Test, Failure: f.Entry()} }

// covers takes a test's acceptance for its subtests too.
func (a Acceptance) covers(seen failure.Failure) bool {
	if seen.Test != "" && !within(seen.Test, a.Test) {
		return false
	}
	if a.Failure == "" {
		return seen.Test != ""
	}
	entry := failure.FromEntry(seen.Test, a.Failure)
	return failure.Same(entry, seen) || differsInValuesOnly(entry, seen)
}

var number = regexp.MustCompile(`\d+`)

// differsInValuesOnly lets a signature stand for its assertion when that prints other counts. A number
// that the source spells out is no count, and tells two assertions apart.
func differsInValuesOnly(entry, seen failure.Failure) bool {
	if entry.Rough = true; seen.SharedWords || !failure.Same(entry, seen) {
		return false
	}
	printed, accepted := number.FindAllString(seen.Signature, -1), number.FindAllString(entry.Signature, -1)
	for _, frame := range seen.Frames {
		for _, literal := range number.FindAllString(frame.Text, -1) {
			if slices.Contains(printed, literal) && !slices.Contains(accepted, literal) {
				return false
			}
		}
	}
	return true
}

func (a Acceptance) concerns(topLevel string) bool { return within(a.Test, topLevel) }

func (q Question) isAccepted(f failure.Failure) bool {
	return slices.ContainsFunc(q.Accepted, func(a Acceptance) bool { return a.covers(f) })
}

// checkAccepted runs each test with an accepted failure until it passes. What is accepted is a flake,
// and a test that fails every time is none.
func (h *hunter) checkAccepted(ctx context.Context) error {
	for _, t := range h.tests {
		concerned := slices.ContainsFunc(h.Accepted, func(a Acceptance) bool { return a.concerns(t.result()) })
		if !concerned || t.State == Unchanged || h.Like != nil && len(h.likeIn(t.Name)) == 0 {
			continue
		}
		constant, err := h.constantFailures(ctx, t)
		if err == nil && len(constant) > 0 {
			err = h.reject(ctx, t, constant)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// constantFailures gives the accepted failures of the test, and of its subtests, that come in every plain trial.
func (h *hunter) constantFailures(ctx context.Context, t *test) ([]hunt.Broken, error) {
	// A flake that fails four trials in five fails twenty in a row once in a hundred times.
	const enough, fewest = 20, 6
	var constant []hunt.Broken
	var last store.Trial
	cell, part := h.cell(stageAccepted, []string{t.selection}), h.budget.Part(h.budget.Left()/2)
	for trials := 0; trials < enough && (trials < fewest || !part.Spent()); trials++ {
		trial, err := h.once(ctx, single{stage: stageAccepted, tests: []string{t.selection}})
		// Running out of time may be mere slowness. A second time, the test is left as one that never passed.
		if trial == nil || hunt.EndedByLimit(trial.Trial, cell) && hunt.EndedByLimit(last, cell) {
			t.unchecked = t.evidence.Passes() == 0
			return nil, err
		}
		last, t.MS = trial.Trial, cmp.Or(t.MS, trial.MS)
		var still []hunt.Broken
		for _, f := range trial.Failures() {
			f.Test = cmp.Or(f.Test, t.result())
			before := slices.ContainsFunc(constant, func(b hunt.Broken) bool { return *b.Test == f.Test })
			if h.isAccepted(f) && (trials == 0 || before) {
				still = append(still, hunt.BrokenBy(f, store.Score{Failures: trials + 1, Trials: trials + 1}))
			}
		}
		if constant = still; len(constant) == 0 {
			break
		}
	}
	return constant, nil
}

// reject makes failures count in spite of their entries.
func (h *hunter) reject(ctx context.Context, t *test, constant []hunt.Broken) error {
	from := len(t.Failures)
	t.Failures = append(t.Failures, h.failuresOf(t, &hunt.Hunt{Unprovoked: constant}, nil)...)
	t.State, t.Earlier = Broken, ""
	return errors.Join(h.followUp(ctx, t, from), h.remember(t), h.save())
}
