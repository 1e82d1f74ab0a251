package cause

import (
	"fmt"
	"strings"
	"testing"

	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/stretchr/testify/assert"
)

// dumped writes a goroutine as the runtime does. Each frame is FUNCTION FILE:LINE.
func dumped(id, parent int, state string, frames ...string) string {
	text := fmt.Sprintf("\ngoroutine %d gp=0xc000%d m=nil [%s]:\n", id, id, state)
	for _, frame := range frames {
		function, place, _ := strings.Cut(frame, " ")
		text += fmt.Sprintf("%s(0xc0000%d?, {0x1, 0x2})\n\t%s +0x1d fp=0xc1 sp=0xc2 pc=0x4\n", function, id, place)
	}
	return text + fmt.Sprintf("created by m.start in goroutine %d\n\tm/a.go:1 +0x5\n", parent)
}

const runner = "testing.tRunner testing/testing.go:2036"

func TestEqualHangsHaveOneSignature(t *testing.T) {
	dump := func(test, workers int, waited, ticking string) string {
		text := "dots...SIGQUIT: quit\nPC=0x4 m=0 sigcode=0\n" +
			dumped(1, 0, "chan receive", "testing.(*T).Run testing/testing.go:9", "m.TestMain m/a_test.go:5") +
			dumped(test, 1, "IO wait"+waited, "internal/poll.(*FD).Read internal/poll/fd.go:1", "x.org/db.Get x.org/db@v1.2.0/db.go:3", "x.org/m.TestA x.org/m/a_test.go:12", runner) +
			dumped(5, test, ticking, "x.org/m.tick x.org/m/a.go:70") +
			dumped(6, 3, "chan receive", "x.org/m.leakedEarlier x.org/m/a.go:90")
		for i := range workers {
			text += dumped(100+i, 5, "chan send"+waited, "runtime.gopark runtime/proc.go:4", "x.org/m.(*Pool).put x.org/m/a.go:58")
		}
		return text
	}
	for _, text := range []string{dump(7, 1, "", "sleep"), dump(19, 3, ", 2 minutes", "runnable")} {
		found, stacks := NewSource(nil, nil).Of(testresult.Test{Name: "TestA", Crash: text}, true), Stacks(text)
		assert.Equal(t, "hang in a_test.go:12", found.Entry())
		assert.Equal(t, "stuck at a_test.go:12 in m.TestA (IO wait); at a.go:58 in m.(*Pool).put (chan send)", found.Signature)
		assert.Equal(t, 1, strings.Count(stacks, "(*Pool).put"))
		assert.NotContains(t, stacks, "TestMain")
	}
}

func TestATestThatSpinsIsKnownByItsFunction(t *testing.T) {
	for _, frames := range [][]string{{"m.TestA m/a_test.go:7", runner}, {"m.step m/a.go:3", "m.TestA m/a_test.go:8", runner}} {
		assert.Equal(t, "stuck busy in m.TestA", signatureOf("panic: test timed out after 1s\n"+dumped(7, 1, "runnable", frames...)))
	}
}
