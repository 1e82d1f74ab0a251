package hunt_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/explain"
)

// The test sleeps for a second, and then allows its worker 300 ms twice over: once before it looks at the
// count, and once before a signal that is lost if nobody listens yet. A plain trial has room on a busy machine.
var twoRaces = map[string]string{
	"go.mod":     "module m\n\ngo 1.26\n\nrequire example.com/lib v0.0.0\n\nreplace example.com/lib => ./lib\n",
	"lib/go.mod": "module example.com/lib\n\ngo 1.26\n",
	"lib/lib.go": "package lib\n\nconst Grace = 300\n",
	"m_test.go": `package m

import ("example.com/lib"; "sync/atomic"; "testing"; "time")

func TestWorker(t *testing.T) {
	time.Sleep(time.Second)
	var count atomic.Int32
	go func() {
		count.Add(1)
	}()
	time.Sleep(lib.Grace * time.Millisecond)
	if count.Load() == 0 {
		t.Fatal("not counted")
	}
	stop, stopped := make(chan bool), make(chan bool)
	go func() {
		<-stop
		close(stopped)
	}()
	time.Sleep(lib.Grace * time.Millisecond)
	select {
	case stop <- true:
	default:
	}
	<-stopped
}
`,
}

func TestAGoTestsRacesAreFoundWithIdleTimeSkippedAndConfirmedInRealTime(t *testing.T) {
	w := user.Project(t, twoRaces)
	hunted := huntOf(w.Racelab("hunt", "--json", "-n", "8", "--budget", "10m", "--", "go", "test", ".").Exits(1))
	assert.Empty(t, hunted.Coverage.RealSleeps)
	assert.Positive(t, hunted.Coverage.Schedules)
	require.Len(t, hunted.Findings, 2)
	for _, found := range hunted.Findings {
		assert.True(t, found.Confirmed)
		assert.Equal(t, explain.Deadline, found.Kind)
		assert.Equal(t, map[bool]string{false: "count.Add(1)", true: "<-stop"}[found.Hang], found.Late.Text)
		require.NotNil(t, found.Patch)
		assert.Positive(t, found.Patch.Failures)
	}
	assert.NotEqual(t, hunted.Findings[0].Hang, hunted.Findings[1].Hang)
	assert.Equal(t, twoRaces["m_test.go"], w.Read("m_test.go"))
}

func TestAPackageThatRemembersItsFirstTrialIsNotAccused(t *testing.T) {
	w := user.Project(t, map[string]string{"go.mod": "module m\n\ngo 1.26\n", "m_test.go": `package m

import ("os"; "testing")

var file = os.TempDir() + "/state"

func TestSaves(t *testing.T) {
	done := make(chan error)
	go func() { done <- os.WriteFile(file, nil, 0o600) }()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}
`})
	hunted := huntOf(w.Racelab("hunt", "--json", "--max-hold", "20ms", "--budget", "10m", "--", "go", "test", ".").Exits(0))
	assert.Positive(t, hunted.Coverage.Schedules)
}
