package sweep_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestARegressionOutsideTheCopiedFilesIsRed(t *testing.T) {
	for _, older := range []bool{false, true} {
		w := newWorld(t)
		w.linked = true
		w.write(oneCommand)
		w.accept(w.sweep())
		if older {
			forgetEvidence(t)
		}
		w.commitScript(says(store.Fail, "lost"))
		w.startEmpty()
		result := w.sweep()
		assert.Equal(t, verdict.ExitBroken, result.Exit)
		assert.Equal(t, sweep.Rebuilt{From: sweep.FromGit}, sweep.Of(result).Moves[0].Rebuilt)
	}
}

func TestTheHostIsBlamedOnlyBesideTheAcceptedBuild(t *testing.T) {
	withPool := func(setting string) string {
		return strings.Replace(oneCommand, "any", "any, private_env: ["+setting+"]", 1)
	}
	failsInASmallPool := func(r sim.Request) experiment.Result {
		env, _ := r.Cell.Subject.Env()
		return sim.FailIf(slices.Contains(env, "POOL=small") && r.Number%2 == 0)
	}
	for name, c := range map[string]struct {
		setting string
		change  func(*world)
		want    sweep.NoticeKind
	}{
		"a value in the file":  {"POOL=large", func(w *world) { w.write(withPool("POOL=small")) }, sweep.ChangedScenario},
		"a value of the host":  {"POOL", func(w *world) { w.t.Setenv("POOL", "small") }, sweep.OtherBuild},
		"and an empty runner":  {"POOL", func(w *world) { w.t.Setenv("POOL", "small"); w.startEmpty() }, sweep.OtherBuild},
		"an older baseline":    {"POOL=large", func(w *world) { forgetEvidence(w.t); w.write(withPool("POOL=small")) }, sweep.OtherBuild},
		"an image built again": {"POOL", func(w *world) { w.image, w.slowdown = "another", 3 }, sweep.OtherImage},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("POOL", "large")
			w := acceptedScript(t, withPool(c.setting), failsInASmallPool)
			c.change(w)
			result := w.sweep()
			assert.Equal(t, verdict.ExitInconclusive, result.Exit)
			assert.Contains(t, notices(result), c.want)
			assert.Contains(t, notices(result), sweep.Unjudged)
			assert.NotContains(t, notices(result), sweep.HostChanged)
		})
	}
}

func TestATokenThatRotatesIsSaidAndGreen(t *testing.T) {
	t.Setenv("TOKEN", "monday-token")
	w := acceptedScript(t, strings.Replace(oneCommand, "any", "any, private_env: [TOKEN]", 1), passes)
	t.Setenv("TOKEN", "tuesday-token")
	assert.Regexp(t, "^Green: .* other values", finding(w.sweep()))
}

func TestBuildsThatBothStopPassingAreNotGreen(t *testing.T) {
	expired := false
	w := acceptedScript(t, oneCommand, func(sim.Request) experiment.Result { return sim.FailIf(expired) })
	expired = true
	result := w.sweep()
	assert.Equal(t, verdict.ExitInconclusive, result.Exit)
	assert.Contains(t, finding(result), "from 0/40 to 40/40")
}

func TestAResumedNightSaysNothingOfAnotherCheckout(t *testing.T) {
	for name, c := range map[string]struct {
		began, resumed script
		own            int
	}{
		"it broke since":     {passes, says(store.Fail, "lost"), verdict.ExitOK},
		"it was fixed since": {says(store.Fail, "lost"), passes, verdict.ExitBroken},
	} {
		t.Run(name, func(t *testing.T) {
			w := acceptedScript(t, oneCommand, passes)
			w.commitScript(c.began)
			w.killAfter = 10
			require.Equal(t, verdict.ExitInterrupted, w.sweep().Exit)
			w.commitScript(c.resumed)
			result := w.resume()
			assert.Equal(t, verdict.ExitInconclusive, result.Exit)
			assert.Regexp(t, "^Inconclusive.* commit c3, and the checkout is commit c4", finding(result))
			w.head = "c3"
			assert.Equal(t, c.own, w.resume().Exit)
		})
	}
}

func TestAFinishedNightIsNotRepeatedForAnotherCheckout(t *testing.T) {
	w := acceptedScript(t, oneCommand, passes)
	green := w.sweep().Stored.Dir
	assert.Equal(t, green, w.resume().Stored.Dir)
	w.commitScript(says(store.Fail, "lost"))
	assert.Equal(t, verdict.ExitBroken, w.resume().Exit)

	p := w.plan(shard.Shard{})
	_, err := p.Resume(t.Context(), w.results, green)
	require.NoError(t, err)
	b := sim.New(1)
	b.Build = w.build
	require.ErrorContains(t, sweep.Run(t.Context(), experiment.New(b, experiment.Options{Out: w.results}), p), "commit c2")
	assert.Equal(t, verdict.ExitOK, judge(t, green).Exit)
}

func TestAResumedNightKeepsItsPrivateValuesAndNoShardStoresThem(t *testing.T) {
	const setting = "TOKEN=hunter2-hunter2"
	w := acceptedScript(t, strings.Replace(oneCommand, "any", "any, private_env: ["+setting+"]", 1), func(r sim.Request) experiment.Result {
		env, _ := r.Cell.Subject.Env()
		return sim.FailIf(!slices.Contains(env, setting))
	})
	w.killAfter = 10
	require.Equal(t, verdict.ExitInterrupted, w.sweep().Exit)
	resumed := w.resume()
	assert.Equal(t, verdict.ExitOK, resumed.Exit)
	assert.Zero(t, resumed.Cells[0].Failures)
	for part := 1; part <= 2; part++ {
		assert.NotContains(t, w.shard(shard.Shard{Part: part, Of: 2}).Stored.Manifest.Subjects[0].AsRun, setting)
	}
}
