// Package failing has tests that fail in the way that WAY chooses.
package failing

import (
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/cause/testdata/failing/helpers"
)

var first = os.Getenv("WAY") == "1"

func id() string { return rand.Text()[:8] }

func failsIf(fails bool) error {
	if fails {
		return errors.New("no job " + id())
	}
	return nil
}

func TestCleanup(t *testing.T) {
	t.Cleanup(func() { t.Log("error: server stopped") })
	defer t.Log("cannot be the failure")
	helpers.Start(t)
	if first {
		t.Fatalf("job %s did not start", id())
	}
	t.Fatalf(
		"job %s was lost", id(),
	)
}

func TestSameWords(t *testing.T) {
	if first {
		t.Fatal("timed out")
	}
	if !first {
		t.Fatal("timed out")
	}
}

func TestBareErrors(t *testing.T) {
	err := failsIf(first)
	if err != nil {
		t.Fatal(err)
	}
	err = failsIf(!first)
	if err != nil {
		t.Fatal(err)
	}
}

func TestTestify(t *testing.T) {
	require.True(t, !first, "worker %s did not start", id())
	require.True(t, first, "data lost")
}

func TestTestifyBare(t *testing.T) {
	require.True(t, !first)
	require.True(t, first)
}

func mustHold(t *testing.T, holds bool) { require.True(t, holds) }

func TestTestifyHelper(t *testing.T) {
	mustHold(t, !first)
	mustHold(t, first)
}

func TestMarkedHelper(t *testing.T) {
	helpers.Check(t, !first, first)
}

func waitFor(t *testing.T, what string, came bool) {
	if !came {
		t.Fatalf("%s: waited for %s", id(), what)
	}
}

func TestUnmarkedHelper(t *testing.T) {
	waitFor(t, "the start", !first)
	waitFor(t, "the end", first)
}

func must(t *testing.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func TestErrorsOfAHelper(t *testing.T) {
	lost := errors.New("data lost")
	must(t, failsIf(first))
	must(t, lost)
}

func TestTable(t *testing.T) {
	cases := []struct {
		name  string
		fails bool
	}{{"empty input", first}, {"long input", !first}}
	for _, c := range cases {
		if c.fails {
			t.Errorf("%s: got %s", c.name, id())
		}
	}
}

func TestLogThenFail(t *testing.T) {
	defer t.Log("done")
	if first {
		t.Log("too early")
		t.FailNow()
	}
	t.Log("too late")
	t.Fail()
}

func TestErrorThenPanic(t *testing.T) {
	if first {
		t.Error("no server")
	}
	panic("job " + id())
}

func TestPanicInGoroutine(t *testing.T) {
	var jobs []*int
	if first {
		jobs = append(jobs, nil)
	}
	go func() { *jobs[0]++ }()
	select {}
}

func TestHangs(t *testing.T) {
	var lock sync.Mutex
	lock.Lock()
	if first {
		lock.Lock()
	}
	<-make(chan int)
}
