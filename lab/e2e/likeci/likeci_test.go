// Package likeci_test checks that what passes on a CI runner passes in a trial.
package likeci_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/labtest"
)

func once(w *user.Workspace, args ...string) user.Ending {
	w.T.Helper()
	return w.Racelab(append([]string{"run", "-n", "1", "--timeout", "5m"}, args...)...)
}

// linesOf takes a module's lines from racelab's own go.mod or go.sum, so that the module cache has it.
func linesOf(t *testing.T, file, module string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(labtest.Root(), file))
	require.NoError(t, err)
	return strings.Join(regexp.MustCompile(regexp.QuoteMeta(module)+` .*\n`).FindAllString(string(text), -1), "")
}

func TestOrdinaryGoTestsPassWithNoFlag(t *testing.T) {
	const dependency = "github.com/agnivade/levenshtein"
	w := user.Project(t, map[string]string{
		"go.mod": "module runner\n\ngo 1.26\n\nrequire " + linesOf(t, "go.mod", dependency),
		"go.sum": linesOf(t, "go.sum", dependency),
	})
	require.NoError(t, os.CopyFS(w.Dir, os.DirFS("testdata/runner")))
	assert.Len(t, once(w, "--json", "--", "go", "test", ".").Exits(0).Cell().Tests, 12)

	// A bundle's image has no build cache, so there the slow test is left out.
	once(w, "--", "go", "test", "-skip", "TestGoBuilds", ".").Exits(0)
	w.Racelab("evidence", "latest", "--to", "bundle").Exits(0)
	assert.Contains(t, w.Run("sh", "bundle/repro.sh").Exits(0).Stdout, ": 0/1\n")
}

func TestBothEndsOfTheInterfaceAreInTheContainerAndNoTrialCanChangeThem(t *testing.T) {
	w := user.Project(t, map[string]string{"check.sh": `#!/bin/sh -ex
[ $(id -u) = $1 ]
for device in /sys/class/net/*; do
	[ -d $device ] || continue
	other=$(cat $device/iflink)
	[ $other = 0 ] || grep -qx $other /sys/class/net/*/ifindex
done
[ "$(ip -o route | sed 's/.* dev //; s/ .*//' | sort -u)" = eth0 ]
if ip link set eth0 down; then exit 1; fi
for set in $(cat /proc/1/task/*/status /proc/$$/status | sed -n 's/^Cap...:.//p'); do [ $((0x$set & 0x1100)) = 0 ]; done
`})
	once(w, "--", "./check.sh", "1001").Exits(0)
	once(w, "--root", "--", "./check.sh", "0").Exits(0)
}

func TestASetupRunsAsRootAndLeavesItsFilesToTheTrials(t *testing.T) {
	w := user.Project(t, map[string]string{"given": ""})
	const made = "made ~/made /root/too /opt/made /var/lib/made /tmp/made"
	once(w, "--fresh-copy", "--setup", "umask 077; mkdir "+made+" && touch /etc/made", "--",
		"sh", "-ec", "for dir in "+made+"; do touch $dir/file; done; echo >>given; [ ! -w /etc/made ]; [ ! -w /usr/bin ]").Exits(0)
}

func TestAnImageKeepsItsUserAndGetsAnAddress(t *testing.T) {
	w := user.Project(t, nil)
	base := strings.TrimSpace(w.Racelab("images", "build").Exits(0).Stdout)
	image := "racelab-test:" + strings.ToLower(rand.Text())
	w.Write("Dockerfile", "FROM "+base+"\nUSER nobody:mail\n")
	w.Env = []string{"DOCKER_BUILDKIT=0"}
	w.Run("docker", "build", "-q", "-t", image, ".").Exits(0)
	defer w.Run("docker", "rmi", image)
	const script = `[ $(id -un):$(id -Gn) = $0 ]; touch ~/made made; getent hosts $(uname -n) | grep ^10`
	once(w, "--image", image, "--", "sh", "-ec", script, "nobody:mail").Exits(0)
	once(w, "--image", base, "--", "sh", "-ec", script, "root:root").Exits(0)
}

func TestAFailureThatLooksLikeADifferenceFromCISaysSo(t *testing.T) {
	w := user.Project(t, nil)
	warnings := func(script string) string {
		return fmt.Sprint(once(w, "--json", "--", "bash", "-c", script+"; exit 1").Exits(1).Cell().Warnings)
	}
	all := warnings(`grep -q '^nameserver 127' /etc/resolv.conf && : </dev/tcp/made-up.invalid/80; no-such-program; touch /etc/made`)
	for _, want := range []string{"no outside network", "lacks a program", "ordinary user"} {
		assert.Contains(t, all, want)
	}
	assert.NotContains(t, warnings("echo got 2, want 3"), "may be why")
}

const upwardTest = `package b

import ("os"; "path/filepath"; "runtime"; "testing")

func TestUp(t *testing.T) {
	_, file, _, _ := runtime.Caller(0)
	dir, _ := os.Getwd()
	for _, name := range []string{"../../go.mod", filepath.Join(filepath.Dir(file), "../../data"), filepath.Join(dir, "..", "..", "a/b/b_test.go"), "/work/b_test.go"} {
		if _, err := os.ReadFile(name); err != nil {
			t.Error(err)
		}
	}
	if err := os.Mkdir("made", 0o755); err != nil {
		t.Error(err)
	}
}
`

func TestATestReadsAboveTheDirectoryThatRacelabRunsIn(t *testing.T) {
	root := user.Project(t, map[string]string{
		"m/go.mod": "module m\n\ngo 1.26\n", "m/data": "", "m/a/b/b_test.go": upwardTest,
		"m/ignored": "", ".gitignore": "ignored\n", "far": "",
	})
	root.Env = user.OwnGit
	root.Run("sh", "-c", "git init -q && git add -A && git commit -qm one").Exits(0)
	w := &user.Workspace{T: t, Dir: root.Path("m/a/b")}
	once(w, "-n", "2", "--fresh-copy", "--hold", "at=b_test.go:7,for=1ms", "--", "go", "test", ".").Exits(0)

	w.Racelab("evidence", "latest", "--to", root.Path("bundle")).Exits(0)
	assert.Contains(t, root.Run("sh", "bundle/repro.sh").Exits(0).Stdout, ": 0/2\n")
	packed := root.Run("sh", "-c", "for file in bundle/store/*; do tar -tf $file; done").Exits(0).Stdout
	assert.Contains(t, packed, "data\n")
	assert.NotRegexp(t, "ignored|far", packed)
}
