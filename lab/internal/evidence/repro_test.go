package evidence

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/store"
)

func bundleOf(t *testing.T, yaml string, under condition.Condition, options Options) string {
	t.Helper()
	dir, _, err := newRun(t, store.Manifest{}, yaml, nil).add("", under, summarytest.Trials(1, 1)...).pack(options)
	require.NoError(t, err)
	return dir
}

// runRepro gives what the script says with a stand-in for docker and go, which shows each container and build.
// The answers are branches of a shell's case over docker's arguments.
func runRepro(t *testing.T, dir, answers string) string {
	t.Helper()
	bin := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bin, "docker"), []byte("#!/bin/sh\ncase $* in\n"+answers+"\ncreate*) echo \"$*\" >&2 ;;\nesac\n"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(bin, "go"), []byte("#!/bin/sh\necho GOARCH=$GOARCH\n"), 0o755))
	script := exec.CommandContext(t.Context(), "sh", filepath.Join(dir, reproFile))
	script.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "VALUE_OF_TOKEN=mine", "VALUE_OF_PATH=/theirs", "ARCH=", "BASE_IMAGE=")
	said, err := script.CombinedOutput()
	require.NoError(t, err, "%s", said)
	return string(said)
}

func TestTheScriptSaysWhatGetsTheNetworkBeforeItAsksForAVariable(t *testing.T) {
	for setting, want := range map[string]string{
		"":              "",
		"network: true": "giving its trials the network\n",
		"setup: make":   "giving the network to its setup command\n",
	} {
		script := exec.CommandContext(t.Context(), "sh", filepath.Join(bundleOf(t, withAToken+setting, nil, Options{}), reproFile))
		script.Env = append(os.Environ(), "TOKEN=the reader's own")
		said, _ := script.CombinedOutput()
		assert.Equal(t, 2, script.ProcessState.ExitCode())
		before, _, asked := strings.Cut(string(said), "Value of TOKEN")
		assert.True(t, asked, "%s", said)
		assert.Equal(t, want, before)
	}
}

func TestAValueReachesTheContainerAndDoesNotSteerTheScript(t *testing.T) {
	dir := bundleOf(t, "command: [a]\nprivate_env: [TOKEN=abcdefghij, PATH=/opt/own/bin]", nil, Options{})
	said := runRepro(t, dir, `create*) echo "$TOKEN $*" >&2 ;;`)
	assert.Regexp(t, "(?m)^mine create .* -e TOKEN -e PATH=/theirs ", said)
}

func TestCoresAreTheAgentsToKeepWhereTheEngineHasNoCPUSets(t *testing.T) {
	dir := bundleOf(t, "command: [a]", condition.Condition{condition.Cores: "2"}, Options{})
	assert.Regexp(t, `"cpuset": \[\s*0,\s*1\s*\]`, filesIn(t, dir)["agent/job-1.json"])
	assert.Contains(t, runRepro(t, dir, "*.CPUSet*) echo true ;;"), " --cpuset-cpus=0-1 ")
	assert.NotContains(t, runRepro(t, dir, "*.CPUSet*) echo false ;;"), "--cpuset")
	assert.NotContains(t, runRepro(t, dir, "*.CPUSet*) exit 125 ;;"), "--cpuset")
}

func TestTheScriptsAskPodmansOwnClientInItsOwnWords(t *testing.T) {
	const podman = `*.Server.* | *.DockerRootDir*) echo "no such field" >&2; exit 125 ;;
*.Host.Arch*) echo arm64 ;;
*.Store.GraphRoot*) echo /var/lib/containers/storage apparmor ;;
"image inspect"* | pull*) exit 1 ;;`
	dir := bundleOf(t, "command: [a]\nmatch: b", nil, Options{Small: true})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "image/base/bootstrap.sh"), []byte(`echo "Debian for $1" >&2`), 0o644))
	said := runRepro(t, dir, podman)
	assert.Contains(t, said, "GOARCH=arm64\n")
	assert.Contains(t, said, "Debian for arm64\n")
	assert.NotRegexp(t, "no such field|no-new-privileges", said)
}

func TestAFullBundleSaysWhenItsProgramsAreForAnotherArchitecture(t *testing.T) {
	const arm, amd = "*.Architecture*) echo arm64 ;;", "*.Architecture*) echo amd64 ;;"
	full := bundleOf(t, "command: [a]\nmatch: b", nil, Options{})
	assert.Regexp(t, "are for amd64, and your image is for arm64.*--small", runRepro(t, full, arm))
	assert.NotContains(t, runRepro(t, full, amd), "--small")
	assert.NotContains(t, runRepro(t, bundleOf(t, "command: [a]\nmatch: b", nil, Options{Small: true}), arm), "--small")
}
