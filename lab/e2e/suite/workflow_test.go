package suite

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/zip"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/labtest"
)

const program = "github.com/racelab/racelab/lab/cmd/racelab"

type workflowStep struct {
	Uses, Run, If string
	Env           map[string]string
	With          struct {
		Name, Path, Pattern string
		Depth               *int   `yaml:"fetch-depth"`
		SARIF               string `yaml:"sarif_file"`
	}
}

// A workflow runs an example's own steps, with stand-ins for its actions and for go install.
type workflow struct {
	Env  map[string]string
	Jobs map[string]struct{ Steps []workflowStep }

	repository *user.Workspace
	artifacts  string
}

func example(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(labtest.Root(), "docs", "examples", name))
	require.NoError(t, err)
	return string(text)
}

func readWorkflow(repository *user.Workspace, name string) *workflow {
	f := &workflow{repository: repository, artifacts: repository.T.TempDir()}
	require.NoError(repository.T, yaml.Unmarshal([]byte(example(repository.T, name)), f))
	return f
}

var hashFiles = regexp.MustCompile(`hashFiles\('(.*)'\)`)

// run gives the exit code of the step that failed a job. Values stand for its expressions.
func (f *workflow) run(job string, values ...string) (exit int) {
	t, fill := f.repository.T, strings.NewReplacer(values...).Replace
	w, bin := user.NewWorkspace(t), t.TempDir()
	w.Env = append([]string{"PATH=" + bin + ":" + os.Getenv("PATH"), "GITHUB_STEP_SUMMARY=" + filepath.Join(f.artifacts, "summary")}, user.OwnGit...)
	for _, step := range f.Jobs[job].Steps {
		var needed []string
		m := hashFiles.FindStringSubmatch(step.If)
		if m != nil {
			needed, _ = filepath.Glob(w.Path(m[1])) // a bad pattern finds none
		}
		if step.If == "" && exit != 0 || strings.Contains(step.If, "failure()") && exit == 0 || m != nil && needed == nil {
			continue
		}
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case step.Run == `go install "$RACELAB"`:
			require.Equal(t, program+"@latest", f.Env["RACELAB"])
			require.NoError(t, os.Symlink(labtest.Racelab(t), filepath.Join(bin, "racelab")))
		case step.Run != "":
			var settings []string
			for _, env := range []map[string]string{f.Env, step.Env} {
				for key, value := range env {
					settings = append(settings, key+"="+fill(value))
				}
			}
			ending := w.Run("env", append(settings, "bash", "-ec", step.Run)...)
			t.Log(ending.Stdout, ending.Stderr)
			exit = cmp.Or(exit, ending.Exit)
		default:
			shell(w, f.standIn(action, step, fill))
		}
	}
	return exit
}

func (f *workflow) standIn(action string, step workflowStep, fill func(string) string) string {
	switch with := step.With; action {
	case "actions/checkout":
		depth := "--depth " + fmt.Sprint(*cmp.Or(with.Depth, new(1)))
		return fmt.Sprintf("git clone -q %s file://%s . && git checkout -q --detach", strings.TrimSuffix(depth, "--depth 0"), f.repository.Dir)
	case "actions/setup-go":
		return "go version"
	case "actions/upload-artifact": // it leaves out hidden files
		return fmt.Sprintf("to=%s/%s; mkdir $to && cp -R %s $to && find $to -name '.*' -delete", f.artifacts, fill(with.Name), strings.Join(strings.Fields(with.Path), " "))
	case "actions/download-artifact":
		return fmt.Sprintf("mkdir %[1]s && cp -R %s/%s %[1]s", with.Path, f.artifacts, with.Pattern)
	case "github/codeql-action/upload-sarif":
		return fmt.Sprintf("cp %s %s/sarif", with.SARIF, f.artifacts)
	}
	return "echo unknown action " + action + "; false"
}

func (f *workflow) artifact(name string) string {
	return (&user.Workspace{T: f.repository.T, Dir: f.artifacts}).Read(name)
}

// Only a late goroutine brings the test to the other module.
var slowPath = map[string]string{
	"go.mod":     module + "\nrequire example.com/lib v0.0.0\n\nreplace example.com/lib => ./lib\n",
	"lib/go.mod": "module example.com/lib\n\ngo 1.25\n",
	"lib/lib.go": "package lib\n\nfunc WhenSlow(got chan string) string {\n\treturn <-got\n}\n",
	"m_test.go": `package m

import (
	"testing"
	"time"

	"example.com/lib"
)

func TestFetch(t *testing.T) {
	got, v := make(chan string, 1), ""
	go func() { got <- "v" }()
	select {
	case v = <-got:
	case <-time.After(100 * time.Millisecond):
		v = lib.WhenSlow(got)
	}
	if v != "v" {
		t.Fatalf("got %q", v)
	}
}
`,
}

func TestThePullRequestWorkflowPutsANewRaceOnAnEditedLine(t *testing.T) {
	w := committed(t, slowPath)
	merge := func(branch, edit string) {
		shell(w, fmt.Sprintf("git checkout -qb %[1]s main && %s && git add -A && git commit -qm edit && git checkout -q main && "+
			"git commit -qm other --allow-empty && git merge -q --no-ff --no-edit %[1]s", branch, edit))
	}
	merge("racy", `sed -i.old 's/<-got/""/' lib/lib.go && rm lib/lib.go.old`)
	f := readWorkflow(w, "pull-request.yml")
	exit := f.run("hunt")
	require.Equal(t, 1, exit)
	assert.Contains(t, f.artifact("summary"), "Found 1 new race")
	assert.Regexp(t, `"uri": "lib/lib.go"\s*},\s*"region": {\s*"startLine": 4\b`, f.artifact("sarif"))
	assert.DirExists(t, filepath.Join(f.artifacts, "races"))

	merge("words", "echo '// A comment.' >>m_test.go && echo words >README.md")
	f = readWorkflow(w, "pull-request.yml")
	exit = f.run("hunt")
	require.Equal(t, 0, exit)
	assert.Contains(t, f.artifact("summary"), "No test can reach")
	assert.Contains(t, f.artifact("sarif"), `"results": []`)
}

func TestTheNightlyWorkflowGivesARunToAccept(t *testing.T) {
	w := committed(t, map[string]string{
		"go.mod": module, "m_test.go": "package m\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) {}\n",
		"nightly.yaml": strings.Replace(example(t, "nightly.yaml"), "trials: 100", "trials: 5", 1),
	})
	f := readWorkflow(w, "github-actions.yml")
	for shard := range 4 {
		exit := f.run("shard", "${{ matrix.shard }}", fmt.Sprint(shard+1), "${{ strategy.job-total }}", "4")
		require.Equal(t, 0, exit)
	}
	exit := f.run("gate")
	assert.Equal(t, 3, exit)
	assert.Contains(t, f.artifact("summary"), "baseline")
	merged, err := filepath.Glob(filepath.Join(f.artifacts, "nightly", "merged", "*-merged"))
	require.NoError(t, err)
	require.Len(t, merged, 1)
	w.Racelab("accept", merged[0], "--baseline", "nightly.baseline.json").Exits(0)
	assert.FileExists(t, w.Path("nightly.baseline.json"))
}

// go install with a version refuses a module that replaces others, and sees only the files of the module's archive.
func TestTheModuleCanBeInstalledByItsPath(t *testing.T) {
	w := &user.Workspace{T: t, Dir: labtest.Root()}
	parsed, err := modfile.Parse("go.mod", []byte(w.Read("go.mod")), nil)
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(program, parsed.Module.Mod.Path+"/"))
	assert.Empty(t, parsed.Replace)
	assert.Empty(t, parsed.Exclude)

	archive, _ := zip.CheckDir(w.Dir) // its error also counts files that git ignores
	const files = `{{if and .Module .Module.Main}}{{$dir := .Dir}}{{range .GoFiles}}{{$dir}}/{{.}}
{{end}}{{range .EmbedFiles}}{{$dir}}/{{.}}
{{end}}{{end}}`
	needed := strings.Split(strings.TrimSpace(w.Run("go", "list", "-deps", "-f", files, program).Exits(0).Stdout), "\n")
	assert.Subset(t, archive.Valid, needed)
	for _, invalid := range archive.Invalid {
		assert.Empty(t, w.Run("git", "ls-files", "--", invalid.Path).Stdout, invalid.Err)
	}
}
