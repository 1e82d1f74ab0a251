package truth

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// goTests has a TestRace that does something in every second trial.
func goTests(does string) string {
	return fmt.Sprintf(`package m

import (
	"os"
	"strconv"
	"testing"
)

func TestRace(t *testing.T) {
	if trial, _ := strconv.Atoi(os.Getenv("TRIAL")); trial%%2 == 0 {
		%s
	}
}

func TestSteady(t *testing.T) {}
`, does)
}

func repository(t *testing.T, files map[string]string) *user.Workspace {
	w := user.Project(t, files)
	w.Env = user.OwnGit
	for _, args := range []string{"init -q", "add -A", "commit -qm base"} {
		w.Run("git", strings.Fields(args)...).Exits(0)
	}
	return w
}

type answer struct {
	compare.Comparison
	Gaps []verdict.Gap
}

func TestOnDockerASkipInPlaceOfAFailureIsNoGoodNews(t *testing.T) {
	w := repository(t, map[string]string{"go.mod": "module m\n\ngo 1.22\n", "m_test.go": goTests(`t.Fatal("lost the race")`)})
	w.Write("m_test.go", goTests(`t.Skip("too slow today")`))
	for _, args := range []string{"compare HEAD . -n 2 --json -- go test .", "run -n 2 --json -- go test -run TestRace|TestSteady ."} {
		var got answer
		w.Racelab(strings.Fields(args)...).Exits(3).Decode(&got)
		require.Len(t, got.Gaps, 1, args)
		assert.Equal(t, "TestRace was skipped in 1 of 2 trials (too slow today)", got.Gaps[0].Text, args)
	}
	assert.Contains(t, w.Racelab("run", "-n", "2", "--", "go", "test", ".").Exits(0).Stdout, "TestRace: too slow today", "unnamed, it is only listed")
}

func TestOnDockerAPipeThatDropsTheExitCodeFixesNothing(t *testing.T) {
	w := repository(t, map[string]string{"tap.sh": "echo 1..1; echo not ok 1 - a; exit 1\n", "run.sh": "sh tap.sh\n"})
	w.Write("run.sh", "sh tap.sh | cat\n")
	var got answer
	w.Racelab("compare", "HEAD", ".", "-n", "2", "--require", "fixed", "--json", "--", "sh", "run.sh").Exits(1).Decode(&got)
	assert.Equal(t, 2, got.Contrasts[0].Head.Failures)
	assert.Empty(t, got.NewSignatures)
}
