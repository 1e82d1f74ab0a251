package cause

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var silent = fstest.MapFS{"a_test.go": {Data: []byte(`package a

func TestOne(t *testing.T) {
	if late {
		t.FailNow()
	}
}

func TestTwo(t *testing.T) {
	if late {
		log.Printf("job %d is late", id)
		t.FailNow()
	}
	check(t)
}

func check(t *testing.T) { t.Fail() }

func TestErrors(t *testing.T) {
	t.Error("no server")
	t.Log("going on")
	for range 3 {
		t.Errorf("lost %d", id)
	}
}
`)}}

func TestWhatATestLogsBeforeFailNowIsNotItsFailure(t *testing.T) {
	for _, c := range []struct{ test, logged, entry string }{
		{"TestOne", "2026/01/02 error: retrying", "assertion in TestOne: if late { t.FailNow() }"},
		{"TestTwo", "2026/01/02 job 7 is late\nserver stopped", "assertion in TestTwo: if late { t.FailNow() }"},
		{"TestTwo", "server stopped", "assertion in TestTwo"},
	} {
		found := failureIn(t, NewSource(silent, nil), "=== RUN   "+c.test+"\n"+c.logged+"\n--- FAIL: "+c.test+" (0.00s)\n")
		assert.Equal(t, c.entry, found.Entry())
		assert.Contains(t, found.Signature, "FailNow")
	}
}

func TestAnErrorHidesNoLaterOne(t *testing.T) {
	all := failureIn(t, NewSource(silent, nil), "--- FAIL: TestErrors (0.00s)\n    a_test.go:20: no server\n    a_test.go:21: going on\n"+
		"    a_test.go:23: lost 1\n    a_test.go:23: lost 2\n").All()
	require.Len(t, all, 2)
	assert.Equal(t, []string{"a_test.go: no server", "a_test.go: lost 1", "TestErrors"}, []string{all[0].Signature, all[1].Signature, all[1].Test})
}
