package sweep_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// behaviour is what a scenario's trials do at one commit.
type behaviour struct {
	failEvery int
	ms        float64
	noBuild   bool
	noStart   bool
	// tests says how often each test of a suite fails: in every so many trials, or with 0 never.
	tests map[string]int
	// idleHolds never fire.
	idleHolds bool
	// script, if set, gives each trial its result.
	script func(r sim.Request) experiment.Result
}

// world is a scripted repository and engine. Each trial takes one second of its clock, and `ms` is its latency.
type world struct {
	t       *testing.T
	commits map[string]map[string]behaviour // by commit, then by scenario
	head    string
	dirty   bool
	// linked puts the code outside the copied files, as a package beside the copied folder is.
	linked   bool
	image    string // the id of every container's, if set
	slowdown float64
	host     store.Host
	results  string
	// killAfter interrupts the sweep after so many more trials.
	killAfter int

	clock time.Time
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
		host: store.Host{Name: "secret-host", Arch: "amd64", CPUs: 2, Cgroup: "v2"}, clock: time.Now().AddDate(-1, 0, 0),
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

// build stores the commit's name as the subject's files.
func (w *world) build(made *plan.Subject, from plan.Source) error {
	commit := cmp.Or(from.Revision, w.head)
	if _, known := w.commits[commit]; !known || w.commits[commit][made.Stored.Name].noBuild {
		return fault.Buildf("does not compile")
	}
	dirty := w.dirty && from.Revision == ""
	code := w.put(commit + lo.Ternary(dirty, " edited", ""))
	portable, err := made.Scenario.Portable(w.t.TempDir())
	made.Stored.Written, made.Stored.AsRun = portable.Encode(), portable.Encode()
	made.Stored.Files, made.Stored.Revision = code, &store.Revision{Commit: commit, Dirty: dirty}
	if w.linked {
		made.Stored.Files, made.Stored.Programs, made.Stored.Identity.Linked = w.put("the same"), code, code
	}
	return err
}

func (w *world) put(text string) string {
	hash, err := store.OpenArchives(w.results).Put(func(to io.Writer) error {
		_, err := io.WriteString(to, text)
		return err
	})
	require.NoError(w.t, err)
	return hash
}

func (w *world) trial(r sim.Request) (experiment.Result, error) {
	built := r.Cell.Subject.Stored
	code, err := os.ReadFile(store.OpenArchives(w.results).Path(cmp.Or(built.Programs, built.Files)))
	require.NoError(w.t, err)
	does := w.commits[strings.Fields(string(code))[0]][r.Cell.Scenario]
	if does.noStart {
		return experiment.Result{}, errors.New("no such file")
	}
	result := sim.FailIf(does.failEvery > 0 && r.Number%does.failEvery == 0)
	for _, name := range slices.Sorted(maps.Keys(does.tests)) {
		failed := does.tests[name] > 0 && r.Number%does.tests[name] == 0
		result.Tests = append(result.Tests, store.Test{Name: name, Failed: failed})
		if failed {
			result.Status, result.Outcome = store.Fail, "exit 1"
		}
	}
	if result.Status == store.Fail {
		result.Signature, result.Text = "boom", []byte("boom")
	}
	if does.script != nil {
		result = does.script(r)
	}
	for range r.Cell.Condition.Holds() {
		result.Held = append(result.Held, lo.Ternary(does.idleHolds, 0, 1))
	}
	result.MS = w.slowdown * cmp.Or(result.MS, does.ms, 10) * (1 + float64(r.Number%5)/100)
	w.clock = w.clock.Add(time.Second)
	return result, nil
}

// engine is the simulated back end on the world's clock.
type engine struct {
	*sim.Backend
	world *world
}

func (e engine) Now() time.Time { return e.world.clock }

func (w *world) plan(part shard.Shard) *sweep.Plan {
	file, err := sweep.Load("nightly.yaml", w.t.TempDir())
	require.NoError(w.t, err)
	p, err := sweep.NewPlan(file, part, w.t.TempDir())
	require.NoError(w.t, err)
	return p
}

func (w *world) sweep() *verdict.Result { return w.shard(shard.Shard{}) }

func (w *world) shard(part shard.Shard) *verdict.Result { return w.carryOut(w.plan(part)) }

func (w *world) resume() *verdict.Result {
	p := w.plan(shard.Shard{})
	_, err := p.Resume(w.t.Context(), w.results, "")
	require.NoError(w.t, err)
	return w.carryOut(p)
}

func (w *world) carryOut(p *sweep.Plan) *verdict.Result {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	e := w.experiment(w.results, cancel)
	run, err := e.Finish(sweep.Run(ctx, e, p))
	require.NoError(w.t, err)
	_, err = sweep.Prune(run, p.File.Retention)
	require.NoError(w.t, err)
	return judge(w.t, run.Dir)
}

func (w *world) experiment(out string, cancel func()) *experiment.Experiment {
	b := sim.New(1)
	b.Machine, b.Build = w.host, w.build
	b.Started = func(c *sim.Container) { c.ImageID = cmp.Or(w.image, c.ImageID) }
	b.Script = func(r sim.Request) (experiment.Result, error) {
		if w.killAfter--; w.killAfter == 0 {
			cancel()
		}
		return w.trial(r)
	}
	return experiment.New(engine{b, w}, experiment.Options{Out: out, Vault: privacy.Vault{CacheDir: w.t.TempDir()}})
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
