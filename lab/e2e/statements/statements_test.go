package statements_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/e2e/user"
)

// The last of five rounds is allowed a second, so a plain trial has room on a busy machine and a held one is certain to fail.
var project = map[string]string{
	"go.mod": "module m\n\ngo 1.22\n",
	"clock/clock.go": `package clock

import "time"

func Round() time.Duration {
	start := time.Now()
	return time.Since(start)
}
`,
	"app/app_test.go": `package app

import ("m/clock"; "testing"; "time")

func TestRounds(t *testing.T) {
	for round := range 5 {
		if clock.Round() > time.Second && round == 4 {
			t.Error("the last round was late")
		}
	}
}
`,
}

func TestAStatementInAnotherPackageIsHeldAtItsLastOccurrence(t *testing.T) {
	w := user.Project(t, project)
	ended := w.Racelab("run", "--json", "-n", "1", "--hold", "at=clock.go:7,nth=-1,for=1100ms", "--hold", "call=write,nth=1,for=1ms", "--", "go", "test", "./app").Exits(1)
	assert.NotContains(t, ended.Stdout, "never fired")
	assert.Contains(t, ended.Stdout, "the last round was late")
	assert.Equal(t, project["clock/clock.go"], w.Read("clock/clock.go"))

	refused := w.Racelab("run", "--hold", "at=clock/clock.go:5,for=1ms", "--", "go", "test", "./app").Exits(2)
	assert.Contains(t, refused.Stderr, "clock/clock.go:6  start := time.Now()")
	assert.Contains(t, w.Racelab("run", "--hold", "at=clock.go:7,for=1ms", "--", "true").Exits(2).Stderr, "or where the command is `go test`")
}
