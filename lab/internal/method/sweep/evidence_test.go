package sweep_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/store"
)

// script is what the one command of a sweep does in each trial.
type script = func(sim.Request) experiment.Result

const oneCommand = "format: 1\ntrials: 40\nscenarios: [{name: unit, command: ./unit, expect: any}]\n"

func (w *world) commitScript(s script) { w.commit(map[string]behaviour{"unit": {script: s}}) }

func acceptedScript(t *testing.T, file string, s script) *world {
	w := newWorld(t)
	w.write(file)
	w.commitScript(s)
	w.accept(w.sweep())
	return w
}

func runs(tests ...sim.Test) script {
	return func(sim.Request) experiment.Result { return sim.Ran(tests...) }
}

// oneIn follows the first script in every nth trial.
func oneIn(n int, then, otherwise script) script {
	return func(r sim.Request) experiment.Result {
		if r.Number%n == 0 {
			return then(r)
		}
		return otherwise(r)
	}
}

// says ends a command without tests.
func says(status store.Status, text string, latencies ...store.Latency) script {
	return func(sim.Request) experiment.Result {
		return experiment.Result{Trial: store.Trial{Status: status, Outcome: "exit 1", Signature: text, Latencies: latencies}}
	}
}

func takes(ms float64, s script) script {
	return func(r sim.Request) experiment.Result {
		result := s(r)
		result.MS = ms
		return result
	}
}

func counts(passed int) script {
	return func(sim.Request) experiment.Result {
		return experiment.Result{Trial: store.Trial{Unnamed: wire.Unnamed{Passed: passed}}}
	}
}

var (
	testA, testB = sim.Passed("TestA"), sim.Passed("TestB")
	skipsB       = sim.Skipped("TestB", "no database")
	passes       = runs()
	lostUpdate   = sim.Assertion("TestB", 10, `t.Fatal("lost")`, "lost")
	wrongSum     = sim.Assertion("TestB", 20, `t.Fatal("wrong sum")`, "wrong sum")
	window       = store.Latency{Name: "window", MS: 1}
)

func flaky(f failure.Failure) script {
	return oneIn(2, runs(testA, sim.Failed(f)), runs(testA, sim.Passed(f.Test)))
}

func randomWords(r sim.Request) experiment.Result {
	return says(store.Fail, fmt.Sprint("lost ", r.Cell.Stage, r.Number, r.Cell.Subject.Stored.Files))(r)
}

func finding(result *verdict.Result) string { return report.PageOf(result).Finding }

func TestANightWithoutProofIsNotGreenUntilItIsAccepted(t *testing.T) {
	for name, c := range map[string]struct {
		before, after script
		says          string
	}{
		"a test is deleted":            {runs(testA, testB), runs(testA), "TestB did not run"},
		"a test takes another's place": {runs(testA, testB), runs(testA, sim.Passed("TestC")), "TestB did not run"},
		"no test is left":              {runs(testA, testB), passes, "TestA did not run"},
		"a test skips":                 {runs(testA, testB), runs(testA, skipsB), "TestB was skipped in 40 of 40 trials (no database)"},
		"a test skips now and then":    {runs(testA, testB), oneIn(20, runs(testA, skipsB), runs(testA, testB)), "TestB was skipped in 2 of 40"},
		"a flake skips in its stead":   {flaky(lostUpdate), oneIn(2, runs(testA, skipsB), runs(testA, testB)), "TestB was skipped in 20 of 40"},
		"a flake is renamed":           {flaky(lostUpdate), flaky(sim.Assertion("TestC", 10, `t.Fatal("lost")`, "lost")), "TestB did not run"},
		"fewer tests are counted":      {counts(4), counts(1), "from 4 to 1"},
		"a step is no longer reached":  {says(store.Fail, "stale", window), says(store.Fail, "stale"), "the latency window was observed in 0"},
		"another assertion fails":      {flaky(lostUpdate), flaky(wrongSum), `TestB failing with "wrong sum" went from 0/40 to 20/40`},
		"a crash hides the flake":      {oneIn(2, says(store.Fail, "lost"), passes), oneIn(2, says(store.Fail, "segfault"), passes), `"segfault"`},
		"failures miss the match":      {oneIn(2, says(store.Fail, "lost"), passes), oneIn(2, says(store.Other, "segfault"), passes), "--match leaves out"},
		"one that missed it changes":   {oneIn(2, says(store.Other, "busy"), passes), oneIn(2, says(store.Other, "segfault"), passes), `"segfault"`},
		"two known failures swap": {
			oneIn(20, flaky(wrongSum), flaky(lostUpdate)), oneIn(20, flaky(lostUpdate), flaky(wrongSum)), `"wrong sum" went from 2/40 to 18/40`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := acceptedScript(t, oneCommand, c.before)
			require.Equal(t, verdict.ExitOK, w.sweep().Exit)
			w.commitScript(c.after)
			result := w.sweep()
			assert.Equal(t, verdict.ExitInconclusive, result.Exit)
			assert.Contains(t, finding(result), c.says)
			assert.Equal(t, verdict.ExitInconclusive, merge(t, w.shardElsewhere(1, 2), w.shardElsewhere(2, 2)).Exit)
			w.accept(result)
			assert.Equal(t, verdict.ExitOK, w.sweep().Exit)
		})
	}
}

func TestAnOrdinaryChangeStaysGreen(t *testing.T) {
	randomSubtest := func(r sim.Request) experiment.Result {
		return sim.Ran(testA, sim.Passed(fmt.Sprint("TestA/", r.Number, r.Cell.Subject.Stored.Files)))
	}
	failsEarly := takes(1, says(store.Fail, "lost"))
	stepPasses := says(store.Pass, "", store.Latency{Name: "start", MS: 20})
	stepFails := says(store.Fail, "lost", store.Latency{Name: "start", MS: 1, Failed: true})
	for name, c := range map[string]struct{ before, after script }{
		"a measured step is fixed":     {oneIn(3, stepPasses, stepFails), stepPasses},
		"a test is added":              {runs(testA), runs(testA, testB)},
		"a test has always skipped":    {runs(testA, skipsB), runs(testA, skipsB)},
		"a new test skips":             {runs(testA), runs(testA, skipsB)},
		"subtests have random names":   {randomSubtest, randomSubtest},
		"failures have random words":   {oneIn(2, randomWords, passes), oneIn(2, randomWords, passes)},
		"an assertion moves":           {flaky(lostUpdate), flaky(sim.Assertion("TestB", 77, `t.Fatal("lost")`, "lost"))},
		"a flake is fixed":             {flaky(lostUpdate), runs(testA, testB)},
		"an early failure is fixed":    {oneIn(3, passes, failsEarly), passes},
		"a certain failure is fixed":   {failsEarly, passes},
		"a step is reached less often": {oneIn(40, failsEarly, says(store.Pass, "", window)), oneIn(39, failsEarly, says(store.Pass, "", window))},
	} {
		t.Run(name, func(t *testing.T) {
			w := acceptedScript(t, oneCommand, c.before)
			w.commitScript(c.after)
			result := w.sweep()
			assert.Equal(t, verdict.ExitOK, result.Exit, finding(result))
		})
	}
}

func TestANightThatShowsNothingIsNeitherGreenNorABaseline(t *testing.T) {
	spoiled := func(sim.Request) experiment.Result { return sim.Spoiled() }
	for name, after := range map[string]script{
		"every test skips":             runs(sim.Skipped("TestA", "no database"), skipsB),
		"every trial misses the match": says(store.Other, "segfault"),
		"a hook fails in some":         oneIn(10, spoiled, runs(testA, testB)),
		"a hook fails in all":          spoiled,
	} {
		t.Run(name, func(t *testing.T) {
			w := acceptedScript(t, oneCommand, flaky(lostUpdate))
			w.commitScript(after)
			result := w.sweep()
			assert.Contains(t, []int{verdict.ExitInconclusive, verdict.ExitLabFault}, result.Exit)
			_, _, err := sweep.Accept(result, baselineFile, false)
			require.Error(t, err)
			if _, _, err := sweep.Accept(result, baselineFile, true); err == nil {
				assert.NotEqual(t, verdict.ExitOK, w.sweep().Exit)
			}
		})
	}
}

func TestTrialsThatNowRunOutOfMemoryAreRed(t *testing.T) {
	outOfMemory := func(sim.Request) experiment.Result { return sim.OutOfMemory() }
	w := acceptedScript(t, oneCommand, runs(testA, testB))
	w.commitScript(oneIn(5, outOfMemory, runs(testA, testB)))
	result := w.sweep()
	assert.Equal(t, verdict.ExitBroken, result.Exit, finding(result))
}

func TestOtherFailuresCannotPushOutTheExpectedOne(t *testing.T) {
	lost := says(store.Fail, "lost")
	w := acceptedScript(t, strings.Replace(oneCommand, "any", "fails", 1), oneIn(2, lost, passes))
	w.commitScript(oneIn(20, lost, says(store.Other, "segfault")))
	assert.Equal(t, verdict.ExitInconclusive, w.sweep().Exit)
}

func TestAcceptNamesTheTestsThatItLetsGo(t *testing.T) {
	w := acceptedScript(t, oneCommand, runs(testA, testB))
	w.commitScript(runs(testA, skipsB))
	result := w.sweep()
	assert.Contains(t, notices(result)[sweep.NoEvidence].Next, "racelab accept")
	assert.Equal(t, []string{"these tests no longer have to run: TestB"}, w.accept(result))
}

func TestASmallBaselineSaysSoAndHidesNoMove(t *testing.T) {
	lost := says(store.Fail, "lost")
	for name, c := range map[string]struct {
		before, after script
		buildIsGone   bool
		exit          int
	}{
		"nothing moves":                  {passes, passes, false, verdict.ExitOK},
		"a median":                       {passes, takes(30, passes), false, verdict.ExitBroken},
		"a median without the build":     {passes, takes(30, passes), true, verdict.ExitInconclusive},
		"a rate without the build":       {passes, oneIn(5, lost, passes), true, verdict.ExitInconclusive},
		"a rate that was high by chance": {firstTwoOfTheNight(lost), oneIn(3, lost, passes), false, verdict.ExitBroken},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write(strings.Replace(oneCommand, "40", "5", 1))
			w.commitScript(c.before)
			warnings := w.accept(w.sweep())
			require.Len(t, warnings, 1)
			assert.Contains(t, warnings[0], "too small")
			w.write(oneCommand)
			w.commitScript(c.after)
			if c.buildIsGone {
				w.startEmpty()
				delete(w.commits, "c2")
			}
			result := w.sweep()
			assert.Equal(t, c.exit, result.Exit)
			assert.Contains(t, notices(result), sweep.SmallBaseline)
			assert.Equal(t, c.exit == verdict.ExitOK, strings.Contains(finding(result), "too small"))
		})
	}
}

func firstTwoOfTheNight(s script) script {
	return func(r sim.Request) experiment.Result {
		if r.Cell.Stage == "" && r.Number <= 2 {
			return s(r)
		}
		return passes(r)
	}
}

// forgetEvidence leaves of the baseline what the first release wrote.
func forgetEvidence(t *testing.T) {
	baseline, err := sweep.ReadBaseline(baselineFile)
	require.NoError(t, err)
	baseline.Cells[0].Evidence, baseline.Cells[0].Kinds, baseline.Subjects[0].Identity = nil, nil, store.Identity{}
	require.NoError(t, store.WriteFile(baselineFile, baseline))
}

func TestAnOlderBaselineJudgesWhatItCanAndSaysWhatItCannot(t *testing.T) {
	for name, c := range map[string]struct {
		before, after script
		exit          int
	}{
		"nothing changes":             {flaky(lostUpdate), flaky(lostUpdate), verdict.ExitOK},
		"a test is deleted":           {runs(testA, testB), runs(testA), verdict.ExitInconclusive},
		"a test skips":                {runs(testA, testB), runs(testA, skipsB), verdict.ExitInconclusive},
		"a flake is replaced":         {flaky(lostUpdate), runs(testA, sim.Passed("TestC")), verdict.ExitInconclusive},
		"a step is no longer reached": {says(store.Fail, "stale", window), says(store.Fail, "stale"), verdict.ExitInconclusive},
		"another assertion fails":     {flaky(lostUpdate), flaky(wrongSum), verdict.ExitInconclusive},
		"a test begins to fail":       {runs(testA, testB), flaky(wrongSum), verdict.ExitBroken},
	} {
		t.Run(name, func(t *testing.T) {
			w := acceptedScript(t, oneCommand, c.before)
			forgetEvidence(t)
			w.commitScript(c.after)
			result := w.sweep()
			assert.Equal(t, c.exit, result.Exit, finding(result))
			assert.Contains(t, notices(result), sweep.OldBaseline)
		})
	}
}

func TestABaselineHasNoPrivateValueInATestOrAFailure(t *testing.T) {
	const token = "hunter2-hunter2"
	f := sim.Assertion("TestB", 10, `t.Fatal(token)`, "refused "+token)
	f.Test, f.Variant = "TestB/"+token, token
	w := acceptedScript(t, strings.Replace(oneCommand, "any", "any, private_env: [TOKEN="+token+"]", 1), flaky(f))
	text, err := os.ReadFile(baselineFile)
	require.NoError(t, err)
	assert.NotContains(t, string(text), token)
	result := w.sweep()
	assert.Equal(t, verdict.ExitOK, result.Exit)
	assert.False(t, slices.ContainsFunc(sweep.Of(result).Moves, func(m sweep.Move) bool { return m.Latency == "" }))
}

func TestARecipeWhoseTestDidNotRunIsNotStillFixed(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, os.Mkdir("races", 0o755))
	require.NoError(t, os.WriteFile("races/a.yaml", []byte(recipe+"about: TestB fails when a write is late\n"), 0o644))
	w.write("format: 1\nscenarios: [{recipes: races}]\n")
	for name, c := range map[string]struct {
		does   script
		status sweep.RecipeStatus
		exit   int
	}{
		"it passes":     {runs(testA, testB), sweep.StillFixed, verdict.ExitOK},
		"another skips": {runs(sim.Skipped("TestA", ""), testB), sweep.StillFixed, verdict.ExitOK},
		"it skips":      {runs(testA, skipsB), sweep.Unproven, verdict.ExitInconclusive},
		"it is gone":    {runs(testA), sweep.Unproven, verdict.ExitInconclusive},
	} {
		w.commit(map[string]behaviour{"a": {script: c.does}})
		result := w.sweep()
		assert.Equal(t, c.exit, result.Exit, name)
		assert.Equal(t, c.status, sweep.Of(result).Recipes[0].Status, name)
	}
}

func TestARecipeWhoseSubtestDidNotRunIsNotStillFixed(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, os.Mkdir("races", 0o755))
	text := "format: 1\nabout: TestB/row fails when a write is late\nmatrix: {test: TestB}\ncommand: [go, test, .]\n"
	require.NoError(t, os.WriteFile("races/a.yaml", []byte(text), 0o644))
	w.write("format: 1\nscenarios: [{recipes: races}]\n")
	other := sim.Passed("TestB/other")
	for name, c := range map[string]struct {
		does   script
		status sweep.RecipeStatus
	}{
		"it passes":  {runs(testB, other, sim.Passed("TestB/row")), sweep.StillFixed},
		"it skips":   {runs(testB, other, sim.Skipped("TestB/row", "flaky")), sweep.Unproven},
		"it is gone": {runs(testB, other), sweep.Unproven},
	} {
		w.commit(map[string]behaviour{"a": {script: c.does}})
		assert.Equal(t, c.status, sweep.Of(w.sweep()).Recipes[0].Status, name)
	}
}
