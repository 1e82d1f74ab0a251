package docker

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestTheAgentIsBuiltForAnImageThatMustBeEmulated(t *testing.T) {
	assert.Equal(t, "amd64", foreignArch("amd64", "arm64"))
	assert.Empty(t, foreignArch("arm64", "arm64"))
	assert.Empty(t, foreignArch("386", "amd64"))
}

func TestCPUsAreTakenFromThoseThatContainersGet(t *testing.T) {
	b := &Backend{}
	b.cpuIDs.Store(&[]int{4, 5, 9})
	ids, err := b.cpusAt(t.Context(), []int{0, 2})
	require.NoError(t, err)
	assert.Equal(t, []int{4, 9}, ids)
	_, err = b.cpusAt(t.Context(), []int{0, 1, 2, 3})
	require.ErrorAs(t, err, new(*experiment.LimitError))
}

// connected does without the watchdog, which is racelab's own program.
func connected(t *testing.T) *Backend {
	t.Helper()
	labtest.NeedDocker(t)
	eng, err := engine.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { eng.Close() })
	return on(eng, t.TempDir(), labtest.CacheDir(t), nil)
}

func made(t *testing.T, b *Backend, script string) *plan.Subject {
	t.Helper()
	written := scenario.ForCommand([]string{"sh", "-c", script})
	written.Files = "none"
	subject, err := b.Make(t.Context(), written, plan.Source{})
	require.NoError(t, err)
	return subject
}

func printed(t *testing.T, b *Backend, subject *plan.Subject, under condition.Condition) string {
	t.Helper()
	e := experiment.New(b, experiment.Options{})
	defer e.RetireAll()
	results, err := e.Trials(t.Context(), plan.Block{Cell: plan.NewCell(subject, subject.Scenario.Arms[0].Name, under), Count: 1})
	require.NoError(t, err)
	require.Equal(t, store.Fail, results[0].Status, "only a failure's output is sure to be sent")
	return string(results[0].Text)
}

func TestAnotherImageOfTheSameNameIsAnotherBuild(t *testing.T) {
	b, name := connected(t), "racelab-test-moved:"+strings.ToLower(rand.Text())
	subjectOn := func(content string) store.Subject {
		files := map[string][]byte{"Dockerfile": []byte("FROM scratch\nCOPY file /\n"), "file": []byte(content)}
		require.NoError(t, b.Engine.Build(t.Context(), engine.Build{Name: name, Files: files}))
		defer func() { assert.NoError(t, b.Engine.Untag(t.Context(), name)) }()
		written := scenario.ForCommand([]string{"true"})
		written.Files, written.Matrix = "none", []condition.Matrix{{condition.Image: {name}}}
		subject, err := b.Make(t.Context(), written, plan.Source{})
		require.NoError(t, err)
		return subject.Stored
	}
	before, after := subjectOn("one"), subjectOn("two")
	assert.Equal(t, store.Differences{store.InImages}, before.Differences(after))
	before.Identity.Images = ""
	assert.True(t, before.SameBuild(after), "an older run does not say")
}

func TestWithoutACPUSetTheAgentPinsItselfAndLoadFollowsTheCores(t *testing.T) {
	b := connected(t)
	if b.Host().CPUs < 2 {
		t.Skip("one CPU needs no pinning")
	}
	b.noCPUSets.Store(true)
	subject := made(t, b, `nproc; cat /proc/[0-9]*/cmdline | tr '\0' '\n' | grep -cx 'bus[y]'; exit 1`)
	assert.Equal(t, "1\n3\n", printed(t, b, subject, condition.Condition{condition.Cores: "1", condition.Load: "3x"}))
	assert.Equal(t, "2\n2\n", printed(t, b, subject, condition.Condition{condition.Cores: "2", condition.Load: "1x"}))

	seen, err := b.Probe(t.Context(), engine.Spec{CPUSet: (*b.cpuIDs.Load())[:1]}, wire.Setup{})
	require.NoError(t, err)
	assert.True(t, seen.Pinned)
}

func TestTheLabsImageHasUTF8UnlessTheSubjectWasStoredWithout(t *testing.T) {
	b := connected(t)
	subject := made(t, b, `echo "$LANG" $(printf é | wc -m); exit 1`)
	assert.Equal(t, "C.UTF-8 1\n", printed(t, b, subject, nil))
	assert.Equal(t, "C 2\n", printed(t, b, subject, condition.Condition{condition.Variable("LANG"): "C"}))
	subject.Stored.Lang = ""
	assert.Equal(t, " 2\n", printed(t, b, subject, nil))
}

func TestASubjectThatWasStoredBeforeTrialsWereLikeCIRunsAsItDid(t *testing.T) {
	b := connected(t)
	subject := made(t, b, `echo $(id -u) $(grep -c eth0 /proc/net/dev); exit 1`)
	assert.Equal(t, "1001 1\n", printed(t, b, subject, nil))
	subject.Stored.ID, subject.Stored.LikeCI = "older", false
	assert.Equal(t, "0 0\n", printed(t, b, subject, nil))
}
