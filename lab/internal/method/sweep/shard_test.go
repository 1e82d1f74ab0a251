package sweep_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestShardsPartThePlanAndKeepArmsTogether(t *testing.T) {
	t.Chdir(t.TempDir())
	file, err := sweep.Load("nightly", t.TempDir())
	require.NoError(t, err)
	whole, err := sweep.NewPlan(file, shard.Shard{}, t.TempDir())
	require.NoError(t, err)
	for _, of := range []int{1, 2, 7} {
		shuffled := rapid.Permutation(whole.Cells).Example(of)
		owner, count := map[string]int{}, 0
		for part := 1; part <= of; part++ {
			one := shard.Shard{Part: part, Of: of}
			cells, stored := one.Split(whole.Cells, "")
			same, sameStored := one.Split(shuffled, "")
			assert.Equal(t, ids(cells), ids(same))
			assert.Equal(t, stored, sameStored)
			assert.InDelta(t, len(whole.Cells)/of, len(cells), 8)
			for _, cell := range cells {
				group := cell.Scenario + cell.Condition.String()
				assert.Contains(t, []int{0, part}, owner[group])
				owner[group] = part
			}
			count += len(cells)
		}
		assert.Len(t, whole.Cells, count)
	}
}

func ids(cells []*plan.Cell) (sorted []string) {
	for _, cell := range cells {
		sorted = append(sorted, cell.ID)
	}
	slices.Sort(sorted)
	return sorted
}

func TestABadShardIsRefused(t *testing.T) {
	for _, text := range []string{"", "1", "0/2", "3/2", "1/0", "-1/2", "a/b", "1/2/3", "1/100000"} {
		err := new(shard.Shard).Set(text)
		assert.True(t, fault.IsInput(err), text)
	}
}

// shardElsewhere runs a shard on an empty machine of its own.
func (w *world) shardElsewhere(part, of int) *store.Run {
	w.startEmpty()
	w.host.Name = fmt.Sprint("node-", part)
	return w.shard(shard.Shard{Part: part, Of: of}).Stored
}

func merge(t *testing.T, shards ...*store.Run) *verdict.Result {
	dir, err := store.Merge(t.TempDir(), shards, sweep.Join)
	require.NoError(t, err)
	return judge(t, dir)
}

func TestMergedShardsGiveTheWholeSweepsVerdict(t *testing.T) {
	w := accepted(t)
	w.commit(alphaFlakes)
	whole := w.sweep()
	merged := merge(t, w.shardElsewhere(2, 2), w.shardElsewhere(1, 2))
	assert.Equal(t, verdict.ExitBroken, merged.Exit)
	assert.ElementsMatch(t, alphaRates, regressions(merged))
	assert.Equal(t, trialsOf(whole.Staged), trialsOf(merged.Staged))

	run := merged.Stored
	assert.Equal(t, []int{1, 2}, run.Manifest.Shards.Parts)
	assert.Equal(t, "node-2", run.Manifest.Hosts[run.Cells[len(run.Cells)-1].Host].Name)
	assert.True(t, run.Archives().Has(run.Manifest.Subjects[0].Files))
	blocks := map[int]store.Block{}
	for _, block := range run.Blocks {
		blocks[block.Number] = block
	}
	assert.Len(t, blocks, len(run.Blocks))
	require.NoError(t, run.Trials(func(trial store.Trial) (err error) {
		assert.Equal(t, store.Block{Number: trial.Block, Cell: trial.Cell, Container: trial.Container}, blocks[trial.Block])
		if trial.Output != "" {
			_, err = run.Output(trial.Output)
		}
		return err
	}))
}

func TestAMissingShardIsInconclusiveUntilItIsMerged(t *testing.T) {
	w := accepted(t)
	first := w.shardElsewhere(1, 3)
	assert.Equal(t, verdict.ExitOK, judge(t, first.Dir).Exit)
	assert.Equal(t, verdict.ExitInconclusive, merge(t, first).Exit)
	partial := merge(t, first, w.shardElsewhere(3, 3))
	assert.Equal(t, verdict.ExitInconclusive, partial.Exit)
	assert.Contains(t, notices(partial)[sweep.MissingShard].Text, "2/3")
	_, _, err := sweep.Accept(partial, baselineFile, false)
	require.ErrorContains(t, err, "lacks 1 of 3 shards")
	assert.Equal(t, verdict.ExitOK, merge(t, partial.Stored, w.shardElsewhere(2, 3)).Exit)
}

func TestShardsOfTwoCommitsAreRefusedThoughTheyShareNoScenario(t *testing.T) {
	w := newWorld(t)
	w.write(strings.Replace(twoCommands, "matrix: {load: [0, 2]}\n", "", 1))
	stale := w.shardElsewhere(2, 2)
	w.commit(nil)
	_, err := store.Merge("merged", []*store.Run{w.shardElsewhere(1, 2), stale}, sweep.Join)
	require.ErrorContains(t, err, "(commits c2 and c1): they differ in the copied files")
	assert.True(t, fault.IsInput(err))
}

func TestAShardWithoutCellsIsGreen(t *testing.T) {
	assert.Equal(t, verdict.ExitOK, judge(t, accepted(t).shardElsewhere(9, 9).Dir).Exit)
}

func TestAKilledShardMakesTheMergeInconclusive(t *testing.T) {
	w := accepted(t)
	first := w.shardElsewhere(1, 2)
	w.killAfter = 7
	merged := merge(t, first, w.shardElsewhere(2, 2))
	assert.Equal(t, verdict.ExitInconclusive, merged.Exit)
	assert.Contains(t, notices(merged), sweep.Unfinished)
}

func TestMergeRefusesShardsThatDoNotBelongTogether(t *testing.T) {
	for name, c := range map[string]struct {
		other func(*world) *store.Run
		want  string
	}{
		"the same part": {func(w *world) *store.Run { return w.shardElsewhere(1, 2) }, "overlap"},
		"another split": {func(w *world) *store.Run { return w.shardElsewhere(2, 3) }, "one of 3"},
		"no shard":      {func(w *world) *store.Run { return w.sweep().Stored }, "without --shard"},
		"other code":    {func(w *world) *store.Run { w.commit(nil); return w.shardElsewhere(2, 2) }, "differ in the copied files"},
		"a new baseline": {func(w *world) *store.Run {
			w.accept(w.sweep())
			return w.shardElsewhere(2, 2)
		}, "different plans"},
		"other trials": {func(w *world) *store.Run {
			w.write(strings.Replace(twoCommands, "40", "30", 1))
			return w.shardElsewhere(2, 2)
		}, "different plans"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			_, err := store.Merge("merged", []*store.Run{w.shardElsewhere(1, 2), c.other(w)}, sweep.Join)
			require.ErrorContains(t, err, c.want)
			assert.True(t, fault.IsInput(err))
			assert.NoDirExists(t, "merged")
		})
	}
}
