package prepare

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

const commit = "\ngit add -A; git -c user.name=a -c user.email=a@example.com commit -qm next\n"

// service is tested from svc/, and links a sibling with an embedded file, and a module outside the repository.
const service = `mkdir -p outside repo/svc repo/lib; cd repo; git init -q
echo 'module outside' >../outside/go.mod; echo 'package outside' >../outside/o.go
printf 'module m\ngo 1.26\nrequire outside v0.0.0\nreplace outside => ../outside\n' >go.mod
printf 'package lib\nimport _ "embed"\n//go:embed data\nvar Data string\n' >lib/lib.go; echo 1 >lib/data
printf 'package svc\nimport (_ "m/lib"; "testing")\nfunc TestA(*testing.T) {}\n' >svc/a_test.go
echo 'gen.go' >.gitignore` + commit

func shell(t *testing.T, script string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "sh", "-ec", script).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func enterService(t *testing.T, script string) {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Chdir(t.TempDir())
	shell(t, service+script)
	dir, err := filepath.Abs("repo/svc")
	require.NoError(t, err)
	t.Chdir(dir)
}

func tryMake(t *testing.T, text, revision string) (*plan.Subject, error) {
	t.Helper()
	written, err := scenario.Parse("unit.yaml", []byte("{files: $PWD, "+text+"}"))
	require.NoError(t, err)
	m := &Maker{Arch: runtime.GOARCH, ResultsDir: "results", CacheDir: t.TempDir()}
	return m.Make(t.Context(), written, plan.Source{Revision: revision})
}

func made(t *testing.T, text, revision string) store.Subject {
	t.Helper()
	subject, err := tryMake(t, text, revision)
	require.NoError(t, err)
	return subject.Stored
}

const goTest = "command: go test ."

func TestABuildIsKnownByWhatItLinksFromAnywhere(t *testing.T) {
	enterService(t, "")
	first := made(t, goTest, "")
	assert.False(t, first.Revision.Dirty)

	enterService(t, "chmod -R g+w .")
	assert.Empty(t, first.Differences(made(t, goTest, "")), "in another directory, with another umask")
	shell(t, "echo 2 >../lib/data")
	edited := made(t, goTest, "")
	assert.Equal(t, store.Differences{store.InLinked}, first.Differences(edited))
	assert.True(t, edited.Revision.Dirty)
	assert.True(t, first.Differences(edited).None(store.InScenario, store.InTools, store.InGiven, store.InPassed))
	assert.False(t, first.SameCode(edited))
	assert.Empty(t, first.Differences(made(t, goTest, "HEAD")))
}

func TestARevisionLinksWhatGitDoesNotHave(t *testing.T) {
	enterService(t, `printf 'package lib\nimport _ "outside"\n' >lib/gen.go`)
	working, head := made(t, goTest, ""), made(t, goTest, "HEAD")
	assert.Empty(t, working.Differences(head))
	assert.True(t, working.Revision.Dirty)
	assert.True(t, head.Revision.Dirty)

	shell(t, "echo 'var V int' >>../../outside/o.go")
	assert.Equal(t, store.Differences{store.InLinked}, head.Differences(made(t, goTest, "HEAD")))

	shell(t, "echo 2 >../lib/data"+commit)
	_, err := tryMake(t, goTest, "HEAD~")
	require.ErrorContains(t, err, "lacks lib/gen.go")
	shell(t, "echo '!!gen.go' >../.racelabignore")
	made(t, goTest, "HEAD~")
}

func TestFilesAboveThatCannotBeCopiedAreRefused(t *testing.T) {
	enterService(t, `printf 'package svc\nconst cases = "../cases"\n' >svc/b_test.go; head -c 2000000 /dev/zero >large`)
	const limited = goTest + ", max_copy: 1m"
	_, err := tryMake(t, limited, "")
	require.ErrorContains(t, err, "largest: large")
	assert.True(t, fault.IsInput(err))

	shell(t, "echo large >../.racelabignore")
	assert.NotEmpty(t, made(t, limited, "").FilesAbove())
}

func TestABuildIsKnownByItsSetting(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TOKEN", "first-token")
	const private = "command: a, private_env: [POOL=large, TOKEN]"
	first := made(t, private, "")
	for text, want := range map[string]store.Differences{
		"command: a, private_env: [POOL=small, TOKEN]": {store.InGiven},
		private + ", setup: make":                      {store.InScenario},
		private + ", package: [jq]":                    {store.InScenario},
		private + ", env: {A: b}":                      {store.InScenario},
		private + ", matrix: {image: [alpine]}":        {store.InTools},
		private + ", trials: 7, about: other words":    nil,
	} {
		assert.Equal(t, want, first.Differences(made(t, text, "")), text)
	}
	t.Setenv("TOKEN", "second-token")
	assert.Equal(t, store.Differences{store.InPassed}, first.Differences(made(t, private, "")))

	text, err := json.Marshal(first.Identity)
	require.NoError(t, err)
	assert.NotRegexp(t, "large|first-token", string(text))
}

func TestAnUnknownBuildIsNeverTheSame(t *testing.T) {
	var released store.Subject
	assert.False(t, released.SameBuild(released) || released.SameCode(released))
}
