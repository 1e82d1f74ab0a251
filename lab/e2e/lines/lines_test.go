// Package lines_test holds lines in the JVM and in Node, on a real engine. Every outcome here is certain.
package lines_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
)

func project(t *testing.T, dir string) *user.Workspace {
	t.Helper()
	w := user.DockerWorkspace(t)
	require.NoError(t, os.CopyFS(w.Dir, os.DirFS(dir)))
	return w
}

func TestEachKindOfNodesOperationsCanBeHeld(t *testing.T) {
	w := project(t, "testdata/node")
	holds := []string{"at=src/size.ts:4,for=200ms,total=1m"}
	for line := 15; line <= 22; line++ {
		holds = append(holds, fmt.Sprintf("at=late.test.js:%d,nth=1,for=200ms,total=1m", line))
	}
	ran := w.Racelab("run", "--json", "-n", "1", "--package", "nodejs", "--hold", strings.Join(holds, ";"), "--", "node", "--test", "late.test.js")
	assert.Len(t, ran.Exits(0).Cell().Tests, len(holds))
}

func TestHoldsKeepTheOrdersThatNodeGuarantees(t *testing.T) {
	w := project(t, "testdata/node")
	w.Write("orders.yaml", `command: node --test orders.test.mjs
package: [nodejs]
trials: 1
matrix:
  - {hold: "at=*,kind=any,for=20ms,total=1m"}
  - {hold: "at=*,kind=receive,nth=1,for=30ms,total=1m"}
  - {hold: "at=*,kind=go,nth=1,for=30ms,total=1m"}
`)
	for _, cell := range w.Racelab("run", "--json", "orders.yaml").Exits(0).Summary().Cells {
		assert.Len(t, cell.Tests, 10)
	}
}

func TestAJVMHoldsOnlyOneThreadAndGivesItsDeadlock(t *testing.T) {
	w := project(t, "testdata/jvm")
	run := func(args ...string) user.Ending {
		return w.Racelab(append([]string{"run", "-n", "1", "--package", "default-jdk-headless", "--setup", "javac -d out shop/Till.java"}, args...)...)
	}
	const lambda = `at=Till.java,text="lambda in Thread payer = new Thread(() -> paid = true);",for=20s`
	assert.Equal(t, 1, run("--json", "--hold", lambda, "--", "java", "-cp", "out", "shop.Till").Exits(1).Cell().Outcomes["exit 1"])

	stuck := run("--timeout", "6s", "--", "java", "-cp", "out", "shop.Till", "deadlock").Exits(1)
	assert.Contains(t, strings.Join(strings.Fields(stuck.Stdout), " "), "stuck at Till.java:28 (blocked); deadlock at Till.java:28 (blocked) and at Till.java:28 (blocked)")
}
