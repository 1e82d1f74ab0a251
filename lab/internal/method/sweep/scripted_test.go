package sweep_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

// behaviour is what a scenario's trials do at one commit.
type behaviour struct {
	failEvery int
	ms        float64
	noBuild   bool
	noStart   bool
}

// world is a scripted repository and engine. Each trial takes one second of its clock.
type world struct {
	t        *testing.T
	commits  map[string]map[string]behaviour // by commit, then by scenario
	head     string
	dirty    bool
	slowdown float64
	host     store.Host
	results  string
	// killAfter interrupts the sweep after so many more trials.
	killAfter int

	clock     time.Time
	writer    *store.Writer
	cancel    context.CancelFunc
	numbers   map[string]int
	block     int
	container map[string]int
	started   int
}

const twoCommands = `format: 1
name: nightly
trials: 40
matrix: {load: [0, 2]}
scenarios:
  - {name: alpha, command: ./alpha, expect: any}
  - {name: beta, command: ./beta, expect: any}
`

func newWorld(t *testing.T) *world {
	t.Chdir(t.TempDir())
	w := &world{
		t: t, commits: map[string]map[string]behaviour{"c1": nil}, head: "c1", slowdown: 1, results: "results",
		host: store.Host{Name: "secret-host", Arch: "amd64", CPUs: 2, Cgroup: "v2"}, clock: time.Now(),
	}
	w.write(twoCommands)
	return w
}

func (w *world) write(text string) {
	require.NoError(w.t, os.WriteFile("nightly.yaml", []byte(text), 0o644))
}

func (w *world) commit(changes map[string]behaviour) {
	w.head = fmt.Sprint("c", len(w.commits)+1)
	w.commits[w.head] = changes
}

func (w *world) Make(_ context.Context, written *scenario.Scenario, from plan.Source) (*plan.Subject, error) {
	commit := cmp.Or(from.Revision, w.head)
	if _, known := w.commits[commit]; !known || w.commits[commit][written.Name].noBuild {
		return nil, fault.Buildf("does not compile")
	}
	files, err := store.OpenArchives(w.results).Put(func(to io.Writer) error {
		_, err := io.WriteString(to, commit)
		return err
	})
	require.NoError(w.t, err)
	portable, err := written.Portable(w.t.TempDir())
	require.NoError(w.t, err)
	return plan.Load(store.Subject{
		ID: written.Name + commit, Name: written.Name, Written: portable.Encode(), AsRun: portable.Encode(), Files: files,
		Revision: &store.Revision{Commit: commit, Dirty: w.dirty},
	})
}

func (w *world) Prepare(_ context.Context, cells ...*plan.Cell) error {
	for _, cell := range cells {
		require.NoError(w.t, w.writer.Cell(cell.Cell))
		require.NoError(w.t, w.writer.Update(func(m *store.Manifest) { m.Subjects = append(m.Subjects, cell.Subject.Stored) }))
	}
	return nil
}

func (w *world) RetireAll() { clear(w.container) }

func (w *world) Run(ctx context.Context, blocks []plan.Block, each func(*plan.Cell, experiment.Result) bool) error {
	for _, block := range blocks {
		cell := block.Cell
		commit, err := os.ReadFile(store.OpenArchives(w.results).Path(cell.Subject.Stored.Files))
		require.NoError(w.t, err)
		does := w.commits[string(commit)][cell.Scenario]
		if does.noStart {
			return errors.New("no such file")
		}
		require.NoError(w.t, w.writer.Cell(cell.Cell))
		if w.container[cell.Subject.Stored.ID] == 0 {
			w.started++
			w.container[cell.Subject.Stored.ID] = w.started
			require.NoError(w.t, w.writer.Container(store.Container{Number: w.started, ImageID: "image"}))
		}
		w.block++
		for range block.Count {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if !each(cell, experiment.Result{Trial: w.trial(block, does)}) {
				return nil
			}
		}
		require.NoError(w.t, w.writer.Block(store.Block{Number: w.block, Cell: cell.ID, Container: w.container[cell.Subject.Stored.ID]}))
	}
	return nil
}

func (w *world) trial(block plan.Block, does behaviour) store.Trial {
	id := block.Cell.ID
	w.numbers[id]++
	trial := store.Trial{
		Cell: id, Number: w.numbers[id], Block: w.block, Container: w.container[block.Cell.Subject.Stored.ID], Round: block.Round,
		Status: store.Pass, Outcome: "ok", MS: w.slowdown * cmp.Or(does.ms, 10) * (1 + float64(w.numbers[id]%5)/100),
	}
	if does.failEvery > 0 && trial.Number%does.failEvery == 0 {
		trial.Status, trial.Outcome, trial.Signature = store.Fail, "exit 1", "boom"
		var err error
		trial.Output, err = w.writer.Output([]byte("boom"))
		require.NoError(w.t, err)
	}
	require.NoError(w.t, w.writer.Trial(trial))
	w.clock = w.clock.Add(time.Second)
	if w.killAfter--; w.killAfter == 0 {
		w.cancel()
	}
	return trial
}

type noProgress struct{}

func (noProgress) Start(int, time.Time) {}
func (noProgress) Trial(bool)           {}
func (noProgress) Stop()                {}

func (w *world) plan(part shard.Shard) *sweep.Plan {
	file, err := sweep.Load("nightly.yaml", w.t.TempDir())
	require.NoError(w.t, err)
	p, err := sweep.NewPlan(file, part, w.t.TempDir())
	require.NoError(w.t, err)
	return p
}

func (w *world) sweep() *verdict.Result { return w.shard(shard.Shard{}) }

func (w *world) shard(part shard.Shard) *verdict.Result {
	p := w.plan(part)
	var err error
	w.writer, err = store.Create(w.results, "nightly", store.Manifest{Kind: store.KindSweep, Hosts: []store.Host{w.host}, Started: w.clock})
	require.NoError(w.t, err)
	require.NoError(w.t, p.Begin(w.writer))
	w.numbers, w.block, w.started = map[string]int{}, 0, 0
	return w.carryOut(p)
}

func (w *world) resume() *verdict.Result {
	p := w.plan(shard.Shard{})
	run, err := p.Latest(w.results)
	require.NoError(w.t, err)
	require.NoError(w.t, p.Continues(run))
	w.writer, err = store.Resume(run.Dir)
	require.NoError(w.t, err)
	return w.carryOut(p)
}

func (w *world) carryOut(p *sweep.Plan) *verdict.Result {
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(w.t.Context())
	defer w.cancel()
	w.container = map[string]int{}
	ending, err := sweep.Run(ctx, p, sweep.Lab{
		Maker: w, Runner: w, Writer: w.writer, Progress: noProgress{}, Note: func(string) {}, Now: func() time.Time { return w.clock },
	})
	if errors.Is(err, context.Canceled) {
		ending, err = store.Interrupted, nil
	}
	require.NoError(w.t, err)
	require.NoError(w.t, w.writer.Close(ending))
	result := judge(w.t, w.writer.Dir())
	_, err = history.Prune(result.Stored, p.File.Retention)
	require.NoError(w.t, err)
	return result
}

func judge(t *testing.T, dir string) *verdict.Result {
	result, err := method.Judge(dir)
	require.NoError(t, err)
	return result
}

const baselineFile = "nightly.baseline.json"

func (w *world) accept(result *verdict.Result) []string {
	_, warnings, err := sweep.Accept(result, baselineFile, false)
	require.NoError(w.t, err)
	return warnings
}

// accepted is a world after its first night.
func accepted(t *testing.T) *world {
	w := newWorld(t)
	w.accept(w.sweep())
	return w
}

// startEmpty moves to a runner that has only the repository.
func (w *world) startEmpty() { w.results = filepath.Join(w.t.TempDir(), "results") }

func notices(result *verdict.Result) map[sweep.NoticeKind]sweep.Notice {
	byKind := map[sweep.NoticeKind]sweep.Notice{}
	for _, notice := range sweep.Of(result).Notices {
		byKind[notice.Kind] = notice
	}
	return byKind
}

func regressions(result *verdict.Result) (names []string) {
	for _, move := range sweep.Of(result).Regressions() {
		names = append(names, move.Cell+" "+move.Measure())
	}
	return names
}

func trialsOf(cells []summary.Cell) (total int) {
	for _, cell := range cells {
		total += cell.Trials
	}
	return total
}
