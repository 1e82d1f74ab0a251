package suite

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/method/suite"
)

// sample reads a directory of testdata.
func sample(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, root := map[string]string{}, os.DirFS(filepath.Join("testdata", dir))
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(root, name)
		files[name] = string(text)
		return err
	}))
	return files
}

func shell(w *user.Workspace, script string) {
	w.T.Helper()
	w.Run("bash", "-ec", script).Exits(0)
}

func committed(t *testing.T, files map[string]string) *user.Workspace {
	t.Helper()
	w := user.Project(t, files)
	w.Env = user.OwnGit
	shell(w, "git init -q -b main && git add -A && git commit -qm base")
	return w
}

func TestATestThatAChangeReachesAndTheBudgetDoesNotIsNoGoodNews(t *testing.T) {
	w := committed(t, sample(t, "changed-survey/base"))
	shell(w, "ln -s long.txt d/testdata/current.txt && git add -A && git commit -qm link")
	for name, text := range sample(t, "changed-survey/head") {
		w.Write(name, text)
	}
	shell(w, "rm d/testdata/over/override.txt && ln -sfn short.txt d/testdata/current.txt")
	var found answer
	w.Racelab("hunt", "--json", "--changed", "HEAD", "--budget", "1ms", "--", "go", "test", "./...").Exits(3).Decode(&found)
	require.Len(t, found.Suite.Tests, 14)
	for _, test := range found.Suite.Tests {
		assert.Equal(t, suite.Waiting, test.State, test.Name)
	}
}

const oldRace = `package m

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestReady(t *testing.T) {
	var started, loaded atomic.Bool
	done := make(chan struct{})
	go func() {
		started.Store(true)
	}()
	go func() {
		loaded.Store(true)
		close(done)
	}()
	<-done
	time.Sleep(100 * time.Millisecond)
	if !started.Load() || !loaded.Load() {
		t.Fatal("not ready")
	}
}
`

func TestAnOldRaceIsNeitherBlamedOnARenameNorAnExcuseForANewOne(t *testing.T) {
	for name, c := range map[string]struct {
		edit []string
		exit int
	}{
		"renamed":        {[]string{"func TestReady", "// A comment.\nfunc TestUp", "started", "running", "(true)", "(\ntrue,\n)"}, 0},
		"a wait removed": {[]string{"\t<-done\n", ""}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, map[string]string{"go.mod": module, "m_test.go": oldRace})
			w.Write("m_test.go", strings.NewReplacer(c.edit...).Replace(oldRace))
			var found answer
			w.Racelab("hunt", "--json", "-n", "8", "--changed", "HEAD", "--", "go", "test", ".").Exits(c.exit).Decode(&found)
			require.NotEmpty(t, found.Suite.Races)
			if worst := found.Suite.Races[0]; c.exit == 1 {
				assert.Equal(t, "loaded.Store(true)", worst.Late.Text)
				assert.Equal(t, "m_test.go:19", worst.EditedAt.Position())
			} else {
				assert.Equal(t, suite.InBase, worst.Standing)
			}
		})
	}
}

func TestTheCheapPassSeesAGoroutineThatIsWrittenOnOneLine(t *testing.T) {
	w := user.Project(t, sample(t, "cheap-pass-one-line/base"))
	said := w.Racelab("hunt", "-n", "6", "--", "go", "test", ".").Exits(1).Stderr
	assert.Contains(t, said, "TestOneLine failed in the cheap pass")
	assert.Contains(t, said, "TestThreeLines failed in the cheap pass")
}

func TestAPanicBeforeAnyTestIsShown(t *testing.T) {
	w := committed(t, leaky)
	w.Write("mode/mode.go", "package mode\n\nfunc init() { panic(\"no settings\") }\n")
	said := w.Racelab("hunt", "--changed", "HEAD", "--", "go", "test", "./...").Exits(2).Stderr
	assert.Contains(t, said, "panic: no settings")
	assert.Contains(t, said, "mode.go:3")
}
