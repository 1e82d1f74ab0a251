package evidence

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/store"
)

// madeUp is a run of one scenario with the arm `command`, on some files.
type madeUp struct {
	*summarytest.Run
	t *testing.T
}

func newRun(t *testing.T, manifest store.Manifest, yaml string, files map[string]string) madeUp {
	t.Helper()
	manifest.Hosts = []store.Host{{Name: "build-7", Arch: "amd64"}}
	run := summarytest.New(t, manifest)
	hash, err := store.OpenArchives(filepath.Dir(run.Dir())).Put(func(w io.Writer) error {
		archive := tar.NewWriter(w)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			require.NoError(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))}))
			_, err := io.WriteString(archive, files[name])
			require.NoError(t, err)
		}
		return archive.Close()
	})
	require.NoError(t, err)
	yaml = "format: 1\nname: race\n" + yaml
	require.NoError(t, run.Update(func(m *store.Manifest) {
		m.Subjects = []store.Subject{{ID: "hash-of-the-values", Name: "race", Written: yaml, AsRun: yaml, Files: hash}}
	}))
	return madeUp{run, t}
}

func (r madeUp) add(stage string, under condition.Condition, trials ...store.Trial) madeUp {
	cell := summarytest.Cell("race", "command", under)
	cell.Subject, cell.Stage = "hash-of-the-values", stage
	r.Add(cell, trials...)
	return r
}

func (r madeUp) pack(options Options) (dir string, contents *Contents, err error) {
	options.Agent = func(context.Context, string) (string, error) {
		built := filepath.Join(r.t.TempDir(), "agent")
		return built, os.WriteFile(built, nil, 0o755)
	}
	dir = filepath.Join(r.t.TempDir(), "bundle")
	contents, err = Write(r.t.Context(), []*store.Run{r.End(store.Finished)}, dir, options)
	return dir, contents, err
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(text)
		return err
	}))
	return files
}

const (
	token        = "tok-abcdefghij"
	withAToken   = "command: [./test.sh]\nenv: {TOKEN: public}\nprivate_env: [TOKEN=" + token + "]\n"
	privateWords = "sent " + token + " from \x1b[1m/srv/people/ada/src on build-7"
)

func runWithAToken(t *testing.T, files map[string]string) madeUp {
	t.Setenv("HOME", "/srv/people/ada")
	run := newRun(t, store.Manifest{Command: []string{"run", "--env", "TOKEN=" + token, "--out", "/srv/people/ada/out"}}, withAToken, files)
	output, err := run.Output([]byte(privateWords))
	require.NoError(t, err)
	failure := store.Trial{
		Status: store.Fail, Signature: privateWords, Output: output, Leftovers: []string{privateWords},
		Tests: []store.Test{{Name: privateWords, Failed: true}},
	}
	require.NoError(t, run.Container(store.Container{Number: 2, Image: "racelab:setup-hash-of-the-values"}))
	return run.add("", condition.Condition{condition.Load: "2"}, failure).
		add("search", condition.Condition{condition.Hold: "call=open,on=/tmp/" + token + ",for=1s"}, failure)
}

func TestNoFileContainsAValueAHomeOrAHost(t *testing.T) {
	dir, contents, err := runWithAToken(t, map[string]string{"test.sh": "true"}).pack(Options{})
	require.NoError(t, err)
	files := filesIn(t, dir)
	for name, text := range files {
		assert.NotRegexp(t, token+`|people/ada|build-7|hash-of-the-values`, text, name)
		if name != checksumsFile {
			assert.Contains(t, files[checksumsFile], "  "+name+"\n")
		}
	}
	assert.Equal(t, Contents{UserFiles: []string{"test.sh"}, AskedFor: []string{"TOKEN"}, Warnings: []string{}}, *contents)
	assert.Contains(t, files[reproFile], "need TOKEN;")
	assert.NotContains(t, files["agent/job-1.json"], "TOKEN=public", "--env overrides the scenario's env")
	assert.Contains(t, files[reproFile], "control race/command/plain")
}

func TestAValueInATestsOwnNameIsHidden(t *testing.T) {
	const name = "tests/acme_internal.py::test_acme_internal"
	failed := store.Trial{Status: store.Fail, Signature: name + ": no", Tests: []store.Test{{Name: name, Failed: true}}}
	dir, _, err := newRun(t, store.Manifest{}, "command: [pytest]\nprivate_env: [CLIENT=acme_internal]\n", nil).
		add("", nil, failed).add("alone", condition.Condition{condition.Test: name}, failed).pack(Options{})
	require.NoError(t, err)
	for file, text := range filesIn(t, dir) {
		assert.NotContains(t, text, "acme_internal", file)
	}
}

func TestAShortOrPartialValueInTheCommandIsNotPosted(t *testing.T) {
	pack := func(setting, word string) (*Contents, error) {
		_, contents, err := newRun(t, store.Manifest{}, "command: [login, "+word+"]\nprivate_env: ['"+setting+"']\n", nil).
			add("", condition.Condition{condition.Load: "1"}, summarytest.Trials(1, 1)...).pack(Options{})
		return contents, err
	}
	for setting, word := range map[string]string{"PIN=x7Kq2": "x7Kq2", "URL=db://me:s3cretpass@host/x": "s3cretpass"} {
		_, err := pack(setting, word)
		require.ErrorContains(t, err, "also stands in", setting)
	}
	contents, err := pack("DB=mysql", "mysql")
	require.NoError(t, err)
	assert.Contains(t, contents.Warnings[0], "DB is a word that the command")
	contents, err = pack("DEBUG=true", "true")
	require.NoError(t, err)
	assert.Empty(t, contents.Warnings)
}

func TestValuesAreKeptWhenAskedFor(t *testing.T) {
	dir, contents, err := runWithAToken(t, nil).pack(Options{WithEnv: true})
	require.NoError(t, err)
	assert.Empty(t, contents.AskedFor)
	assert.Contains(t, filesIn(t, dir)["agent/job-1.json"], `"TOKEN=`+token+`"`)
}

func TestUserFilesWithSomethingPrivateArePointedOut(t *testing.T) {
	_, contents, err := runWithAToken(t, map[string]string{"a/.env": "", "clean": "/home/you", "log": privateWords}).pack(Options{})
	require.NoError(t, err)
	require.Len(t, contents.Warnings, 2)
	assert.Contains(t, contents.Warnings[0], `"a/.env" is named like a file of credentials`)
	assert.Contains(t, contents.Warnings[1], `"log" contains the value of TOKEN and names your home directory and has this host's name`)
}

func TestARefusedBundleLeavesNothing(t *testing.T) {
	for want, run := range map[string]madeUp{
		"the value of TOKEN also stands": newRun(t, store.Manifest{}, strings.Replace(withAToken, ".sh", ".sh, "+token, 1), nil).add("", nil, summarytest.Trials(1, 1)...),
		"has no trials":                  newRun(t, store.Manifest{}, withAToken, nil),
		"is an error of the lab":         newRun(t, store.Manifest{}, withAToken, nil).add("", nil, store.Trial{Status: store.Error}),
	} {
		dir, _, err := run.pack(Options{})
		require.ErrorContains(t, err, want)
		assert.True(t, fault.IsInput(err))
		assert.NoDirExists(t, dir)
	}
}

func TestAFolderThatIsNotEmptyIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "mine"), nil, 0o644))
	_, err := Write(t.Context(), []*store.Run{runWithAToken(t, nil).End(store.Finished)}, dir, Options{})
	require.ErrorContains(t, err, "not an empty directory")
	assert.FileExists(t, filepath.Join(dir, "mine"))
}

func TestTheScriptIsShortAndPlainShell(t *testing.T) {
	hostile := "it's \"$(id)\"\nEND\nid\n\x1b[2J"
	run := newRun(t, store.Manifest{}, "command: [./test.sh]\n", nil).
		add("", condition.Condition{condition.Variable("V"): hostile}, store.Trial{Status: store.Fail, Signature: hostile}).
		add("", condition.Condition{condition.Variable("V"): "good"}, summarytest.Trials(0, 1)...)
	dir, _, err := run.pack(Options{})
	require.NoError(t, err)
	script := filesIn(t, dir)[reproFile]
	assert.Less(t, strings.Count(script, "\n"), 60)
	assert.NotRegexp(t, "(?m)^id$|\x1b", script)
	complaint, err := exec.CommandContext(t.Context(), "sh", "-n", filepath.Join(dir, reproFile)).CombinedOutput()
	require.NoError(t, err, "%s", complaint)
}

func TestAHuntsBundleHasItsPatchAndARecipeThatRunsOnItsSource(t *testing.T) {
	const command, patch = "files: $PWD\ncommand: [go, test, -run, A|B]\n", "--- a/q.go\n+++ b/q.go\n"
	run := newRun(t, store.Manifest{Kind: store.KindHunt}, command, map[string]string{"q/q.go": "package q"}).add("", nil, summarytest.Trials(1, 1)...)
	require.NoError(t, errors.Join(
		os.WriteFile(filepath.Join(run.Dir(), "recipe.yaml"), []byte("format: 1\n"+command), 0o644),
		os.WriteFile(filepath.Join(run.Dir(), "repro.patch"), []byte(patch), 0o644),
		store.WriteFile(filepath.Join(run.Dir(), hunt.File), hunt.Hunt{
			Format: store.Format, Findings: []hunt.Finding{{Recipe: "recipe.yaml", Patch: &hunt.Patch{File: "repro.patch", Text: patch}}},
		})))
	dir, _, err := run.pack(Options{})
	require.NoError(t, err)
	files := filesIn(t, dir)
	assert.Equal(t, patch, files["repro.patch"])
	assert.Equal(t, "package q", files["source/q/q.go"])
	assert.Contains(t, files["recipe.yaml"], "\nfiles: source\n")
	assert.Contains(t, files["report.md"], "cp -R source patched && patch -d patched -p1 <repro.patch && (cd patched && go test -run 'A|B')")
}
