package agent_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/source/gobuild"
)

// patience is a time limit that no step should reach.
const patience = time.Minute

type container struct {
	*engine.Container
	events   *json.Decoder
	observed wire.Observed
}

// file is an entry of a layer.
type file struct {
	name, text, link string
	mode             int64
}

var fileTime = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)

func layer(t testing.TB, files ...file) string {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, f := range files {
		header := &tar.Header{Name: f.name, Mode: cmp.Or(f.mode, 0o755), Size: int64(len(f.text)), ModTime: fileTime, Linkname: f.link}
		if f.link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		require.NoError(t, w.WriteHeader(header))
		_, err := w.Write([]byte(f.text))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	path := filepath.Join(t.TempDir(), "layer.tar")
	require.NoError(t, os.WriteFile(path, archive.Bytes(), 0o644))
	return path
}

type options struct {
	spec  engine.Spec
	image image.Spec
	empty bool // an image with no program in it
	files []file
	setup wire.Setup
}

// boot starts a container with the test's files in the working directory and `subject` on PATH, and
// returns the answer to its setup.
func boot(t testing.TB, o options) (*container, wire.Event) {
	t.Helper()
	labtest.NeedDocker(t)
	ctx, cache := t.Context(), labtest.CacheDir(t)
	e, err := engine.Connect(ctx)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	builder := image.NewBuilder(e, cache, nil)
	var built image.Image
	if o.empty {
		built, err = builder.Empty(ctx)
	} else {
		built, err = builder.Ensure(ctx, o.image)
	}
	require.NoError(t, err)

	spec := o.spec
	spec.Image = built.Name
	spec.Processes, spec.TempSize = cmp.Or(spec.Processes, 128), cmp.Or(spec.TempSize, 16<<20)
	spec.Agent, err = agent.Binary(ctx, e.Host().Arch, cache)
	require.NoError(t, err)
	subjectPath, err := gobuild.Binary(ctx, os.DirFS("testdata/subject"), ".", e.Host().Arch, cache)
	require.NoError(t, err)
	subject, err := os.ReadFile(subjectPath)
	require.NoError(t, err)
	spec.Layers = map[string]string{"files": layer(t, o.files...), "bin": layer(t, file{name: "subject", text: string(subject)})}
	o.setup.Layers = []wire.Layer{{Archive: wire.LayerDir + "/files", Into: wire.WorkDir}, {Archive: wire.LayerDir + "/bin", Into: wire.BinDir}}
	o.setup.Timeout = patience

	started, err := e.Start(ctx, spec)
	require.NoError(t, err)
	c := &container{Container: started, events: json.NewDecoder(started)}
	c.send(t, wire.Request{Setup: &o.setup})
	return c, c.next(t)
}

func start(t testing.TB, o options) *container {
	t.Helper()
	c, answer := boot(t, o)
	require.Nil(t, answer.Fault)
	c.observed = *answer.Ready
	return c
}

func (c *container) send(t testing.TB, request wire.Request) {
	t.Helper()
	require.NoError(t, json.NewEncoder(c).Encode(request))
}

func (c *container) next(t testing.TB) wire.Event {
	t.Helper()
	var event wire.Event
	if err := c.events.Decode(&event); err != nil {
		require.FailNow(t, "the agent ended", "%v: %s", err, c.Why(t.Context()))
	}
	return event
}

func (c *container) order(t testing.TB, b wire.Block) {
	t.Helper()
	b.First, b.Count, b.Timeout = cmp.Or(b.First, 1), cmp.Or(b.Count, 1), cmp.Or(b.Timeout, patience)
	c.send(t, wire.Request{Block: &b})
}

// block returns the trials and the event that ended them.
func (c *container) block(t testing.TB, b wire.Block) ([]wire.Trial, wire.Event) {
	t.Helper()
	c.order(t, b)
	var trials []wire.Trial
	for {
		event := c.next(t)
		if event.Trial == nil {
			return trials, event
		}
		trials = append(trials, *event.Trial)
	}
}

func (c *container) trials(t testing.TB, b wire.Block) []wire.Trial {
	t.Helper()
	trials, last := c.block(t, b)
	require.Nil(t, last.Fault)
	require.Len(t, trials, cmp.Or(b.Count, 1))
	return trials
}

func (c *container) trial(t testing.TB, steps ...wire.Step) wire.Trial {
	t.Helper()
	return c.trials(t, wire.Block{Steps: steps})[0]
}

// prints runs a script that must pass.
func (c *container) prints(t testing.TB, script string) string {
	t.Helper()
	trial := c.trial(t, sh(script))
	require.Equal(t, wire.Pass, trial.Status, "%s: %s\n%s", trial.Outcome, trial.Message, trial.Output)
	return strings.TrimSpace(string(trial.Output))
}

func (c *container) fault(t testing.TB, b wire.Block) wire.Fault {
	t.Helper()
	trials, last := c.block(t, b)
	require.NotNil(t, last.Fault, "%+v", trials)
	return *last.Fault
}

func run(args ...wire.Template) wire.Step { return wire.Step{Run: &wire.Run{Args: args}} }

func sh(script string) wire.Step { return run("sh", "-c", wire.Literal(script)) }

func steps(list ...wire.Step) []wire.Step { return list }

func until(probe wire.Step) wire.Step { return wire.Step{Until: &wire.Until{Probe: probe}} }

func exists(path wire.Template) wire.Step { return wire.Step{File: &wire.File{Path: path}} }

func connect(address wire.Template) wire.Step {
	return wire.Step{Connect: &wire.Connect{Address: address}}
}

func refused(address wire.Template) wire.Step {
	return wire.Step{Connect: &wire.Connect{Address: address, Refused: true}}
}

func with(step wire.Step, change func(*wire.Step)) wire.Step {
	change(&step)
	return step
}

// countProcesses is a script that prints how many processes have the word among their arguments.
func countProcesses(word string) string {
	return "grep -lszx '" + word[:1] + "[" + word[1:2] + "]" + word[2:] + "' /proc/[0-9]*/cmdline | wc -l"
}
