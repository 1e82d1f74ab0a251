package sweep

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// acceptance is the mark on a run that was made a baseline.
type acceptance struct {
	Format int       `json:"format"`
	At     time.Time `json:"at"`
}

// Accept makes a judged run the baseline at path, and says what is weak about it. Without force it
// refuses a run that lacks part of its plan or shows nothing of a cell, and a path that contains something else.
func Accept(result *verdict.Result, path string, force bool) (*Baseline, []string, error) {
	run := result.Stored
	if kind := run.Manifest.Kind; kind != store.KindSweep && kind != store.KindRun {
		return nil, nil, fault.Inputf("%s is a %s; only a sweep or a plain run can be a baseline", run.Dir, kind)
	}
	if run.Live() {
		return nil, nil, fault.Inputf("%s is still running", run.Dir)
	}
	baseline, err := baselineOf(result)
	if err != nil {
		return nil, nil, err
	}
	gaps := gapsOf(result)
	if len(gaps) > 0 && !force {
		return nil, nil, fault.Inputf("%s is not complete: %s; complete it, or take it as it is with --force", run.Dir, strings.Join(gaps, "; "))
	}
	former, err := ReadBaseline(path)
	if err != nil && !force {
		return nil, nil, fault.Inputf("%w; --force replaces it", err)
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), store.WriteFile(path, baseline)); err != nil {
		return nil, nil, fault.Inputf("write the baseline: %w", err)
	}
	warnings := slices.Concat(gaps, doubtsOf(result, baseline), lossesOf(result, former, baseline))
	if err := store.WriteFile(filepath.Join(run.Dir, history.AcceptedFile), acceptance{store.Format, time.Now().UTC()}); err != nil {
		warnings = append(warnings, fmt.Sprintf("the run could not be marked as accepted: %v", err))
	}
	return baseline, warnings, nil
}

func gapsOf(result *verdict.Result) []string {
	var gaps []string
	manifest := result.Stored.Manifest
	if missing := manifest.Shards.Missing(); len(missing) > 0 {
		gaps = append(gaps, fmt.Sprintf("it lacks %d of %d shards (see `racelab merge`)", len(missing), manifest.Shards.Of))
	}
	if manifest.Ending != store.Finished && manifest.Ending != store.OutOfBudget {
		gaps = append(gaps, "it did not finish")
	}
	if len(result.Faults) > 0 {
		first, _, _ := strings.Cut(result.Faults[0], "\n")
		gaps = append(gaps, "the lab could not run all of it ("+first+")")
	}
	recipes := recipesOf(result)
	for _, cell := range result.Cells {
		if cell.Trials == 0 {
			return append(gaps, "some cells have no trials, such as "+cell.ID)
		}
		// Accepting is the way to drop a test or to allow another failure, so the run is measured only against itself.
		own := verdict.Question{Named: cell.Condition.Tests(), Before: cell.Evidence.Score}
		if lacking := own.Gaps(&cell.Evidence); len(lacking) > 0 && !lo.HasKey(recipes, cell.ID) {
			return append(gaps, fmt.Sprintf("in %s, %s", cell.ID, lacking[0].Text))
		}
	}
	return gaps
}

func recipesOf(result *verdict.Result) map[string]Recipe {
	return lo.KeyBy(lo.FromPtr(Of(result)).Recipes, func(r Recipe) string { return r.Cell })
}

func doubtsOf(result *verdict.Result, baseline *Baseline) []string {
	var doubts []string
	for _, s := range baseline.Subjects {
		const consequence = "where the store lacks them, most moves are inconclusive"
		switch {
		case s.Files == "" || s.IsBuiltin():
		case s.Revision == nil:
			doubts = append(doubts, fmt.Sprintf("the files of %s are not in git; %s", s.Name, consequence))
		case s.Revision.Dirty:
			doubts = append(doubts, fmt.Sprintf("the files of %s had uncommitted changes, so git cannot rebuild them; %s. Commit, sweep and accept again", s.Name, consequence))
		}
	}
	short := lo.CountBy(result.Cells, func(c summary.Cell) bool { return c.Trials < c.Stored.Planned })
	broken := len(view.WithExpectation(result.Cells, verdict.ExpectationBroken))
	if short > 0 {
		doubts = append(doubts, fmt.Sprintf("%d of %d cells have fewer trials than planned", short, len(result.Cells)))
	}
	if broken > 0 {
		doubts = append(doubts, fmt.Sprintf("%d of %d cells broke their expectation; a baseline does not change `expect`, so the sweep stays red while they do", broken, len(result.Cells)))
	}
	// Gaps against a former baseline go with it. The rest come back every night.
	compared := lo.FromPtr(Of(result)).Baseline != nil
	for _, gap := range result.Gaps {
		if gap.Why == verdict.Unfired || gap.Why != verdict.OtherFailures && !compared {
			doubts = append(doubts, fmt.Sprintf("in %s, %s; no night is green while that lasts", gap.Cell, gap.Text))
			break
		}
	}
	planned := lo.Associate(result.Cells, func(c summary.Cell) (string, int) { return c.ID, c.Stored.Planned })
	small := lo.Filter(baseline.Cells, func(c BaselineCell, _ int) bool { return c.tooSmall(planned[c.ID]) != "" })
	if len(small) > 0 {
		doubts = append(doubts, fmt.Sprintf("%d of %d cells are too small to rule out a move (in %s, %s); accept a run with more trials",
			len(small), len(baseline.Cells), small[0].ID, small[0].tooSmall(planned[small[0].ID])))
	}
	return slices.Compact(doubts)
}

// lossesOf says what the former baseline guarded, and the new one does not.
func lossesOf(result *verdict.Result, former, baseline *Baseline) []string {
	if former == nil {
		return nil
	}
	var losses []string
	dropped := lo.Keys(lo.OmitByKeys(former.ByID(), lo.Keys(baseline.ByID())))
	if len(dropped) > 0 {
		losses = append(losses, fmt.Sprintf("%d of the former baseline's %d cells are gone, such as %s", len(dropped), len(former.Cells), slices.Min(dropped)))
	}
	var tests, latencies []string
	before := former.ByID()
	for _, cell := range baseline.Cells {
		then, now := before[cell.ID].evidence(), cell.evidence()
		tests = append(tests, lo.Without(then.Tests.steady(), now.Tests.steady()...)...)
		latencies = append(latencies, lo.Without(then.Latencies.steady(), now.Latencies.names()...)...)
	}
	const shownNames = 5
	if len(tests) > 0 {
		losses = append(losses, "these tests no longer have to run: "+page.Some(lo.Uniq(tests), shownNames, ", "))
	}
	if len(latencies) > 0 {
		losses = append(losses, "these latencies are no longer watched: "+page.Some(lo.Uniq(latencies), shownNames, ", "))
	}
	if baseline.Started.Before(former.Started) {
		losses = append(losses, "this run is older than the former baseline, "+former.Run)
	}
	if g := Of(result); g != nil {
		for _, move := range g.Regressions() {
			losses = append(losses, "this makes a regression the norm: "+move.String())
		}
		for _, move := range g.Moves {
			if move.keepsFromGreen() {
				losses = append(losses, fmt.Sprintf("this makes a move the norm: in %s, %s", move.Cell, move.sinceBaseline()))
			}
		}
	}
	return losses
}

// OwnBaseline is the file that a sweep's run was compared with. The run stores it as a path from
// where the sweep ran, which leads somewhere else from another directory.
func OwnBaseline(run *store.Run) (string, error) {
	if run.Manifest.Kind != store.KindSweep {
		return "", fault.Inputf("%s is not a sweep, so it has no baseline of its own; name a file with --baseline", run.Dir)
	}
	stored, _, err := readStored(run)
	if err != nil {
		return "", err
	}
	if !stored.ranHere() && !filepath.IsAbs(stored.Baseline) {
		return "", fault.Inputf("%s ran %s, which is not here; accept it in the directory where the sweep ran, or name a file with --baseline", run.Dir, stored.File)
	}
	return stored.Baseline, nil
}

func (s *Stored) ranHere() bool {
	_, shipped := shippedSweep(s.File)
	_, err := os.Stat(s.File)
	return err == nil || shipped
}

// baselineOf leaves out the trials of a confirmation, which only suspects got.
func baselineOf(result *verdict.Result) (*Baseline, error) {
	run := result.Stored
	dir, err := filepath.Abs(run.Dir)
	if err != nil {
		return nil, err
	}
	baseline := &Baseline{Format: store.Format, Run: filepath.Base(dir), Started: run.Manifest.Started, Version: run.Manifest.Version, Hosts: result.Origin.Hosts}
	private := privacy.Of(run.Manifest)
	recipes := recipesOf(result)
	tally, err := experiment.TallyOf(run)
	if err != nil {
		return nil, err
	}
	written := map[string]*scenario.Scenario{}
	for _, cell := range result.Cells {
		if cell.Trials == 0 || lo.HasKey(recipes, cell.ID) {
			continue
		}
		id := cell.Stored.Subject
		if written[id] == nil {
			var public store.Subject
			if public, written[id], err = publicSubject(run, id); err != nil {
				return nil, err
			}
			baseline.Subjects = append(baseline.Subjects, public)
		}
		container := lo.FirstOrEmpty(cell.Containers)
		accepted := BaselineCell{
			ID: cell.ID, Subject: id, Arm: cell.Arm, Condition: cell.Condition, Host: cell.Stored.Host,
			Definition: history.Definition(written[id], cell.Stored.StepsFrom),
			Image:      container.Image, ImageID: container.ImageID, Tmux: lo.FromPtr(cell.Observed.Tmux),
			Trials: cell.Trials, Failures: cell.Failures, Latency: map[string]BaselineLatency{}, Tests: testsOf(cell, private),
			Evidence: evidenceOf(cell, private),
		}
		// An older racelab stored a line of text for each failure, which need not be the one that tonight's would.
		if subject, _ := baseline.Subject(id); subject.Identity.Known() {
			accepted.Kinds = failuresOf(tally.Cell(cell.ID).Ways, private)
		}
		for name, latency := range cell.Latency {
			if latency.N > 0 {
				accepted.Latency[name] = latencyOf(latency)
			}
		}
		baseline.Cells = append(baseline.Cells, accepted)
	}
	if len(baseline.Cells) == 0 && len(recipes) > 0 {
		return nil, fault.Inputf("%s ran only recipes, which need no baseline", run.Dir)
	}
	if len(baseline.Cells) == 0 {
		return nil, fault.Inputf("%s has no trials", run.Dir)
	}
	slices.SortFunc(baseline.Cells, func(a, b BaselineCell) int { return strings.Compare(a.ID, b.ID) })
	return baseline, nil
}

func latencyOf(latency summary.Latency) BaselineLatency {
	kept := BaselineLatency{N: latency.N, Quantiles: gate.Thin(latency.Sorted)}
	if latency.N >= gate.TailValues {
		kept.Tail = Quantiles{gate.Tail(latency.Sorted)}
	}
	return kept
}

func testsOf(cell summary.Cell, private *privacy.Filter) BaselineTests {
	if len(cell.Tests) == 0 {
		return BaselineTests{}
	}
	return BaselineTests{Ran: len(cell.Tests), Failures: lo.FilterSliceToMap(cell.Tests, func(test summary.Test) (string, int, bool) {
		return private.Name(test.Name), test.Failures, test.Failures > 0
	})}
}

// publicSubject drops the values of private variables, and gives the scenario as written too.
func publicSubject(run *store.Run, id string) (store.Subject, *scenario.Scenario, error) {
	stored, found := run.Subject(id)
	if !found {
		return stored, nil, fault.Inputf("%s is damaged: its manifest lacks the subject %s", run.Dir, id)
	}
	written, err := scenario.Parse(stored.Name+".yaml", []byte(stored.Written))
	if err != nil {
		return stored, nil, err
	}
	stored, err = privacy.Public(stored)
	return stored, written, err
}
