package jvm

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/lines"
)

// Parking goes on after an interrupt, as a pause of the machine does.
const helper = `
/** Makes one line late, as a busy machine can. */
final class %s {
    private static final java.util.concurrent.atomic.AtomicInteger VISITS = new java.util.concurrent.atomic.AtomicInteger();

    static void here() {
        int visit = VISITS.incrementAndGet();
        long end = System.nanoTime() + (%d <= visit && visit <= %d ? %dL * 1000 : 0);
        while (System.nanoTime() < end) {
            java.util.concurrent.locks.LockSupport.parkNanos(end - System.nanoTime());
        }
    }
}
`

// Late edits a line of Java so that some of its visits wait first. It gives what the file's end needs too.
func Late(file, line string, part lines.Part, number, first, last int, length time.Duration) (edited, end string, err error) {
	if path.Ext(file) != ".java" {
		return "", "", errors.New("racelab writes a patch for Java, and not for the JVM's other languages")
	}
	name := fmt.Sprint("Late", strings.TrimSuffix(path.Base(file), ".java"), number)
	call, end := name+".here();", fmt.Sprintf(helper, name, first, last, length.Microseconds())
	if part != lines.Lambda {
		margin := line[:lines.Indent(line)]
		if before, body, found := strings.Cut(line, ") { "); found && isMethod(before) {
			return before + ") { " + call + " " + body, end, nil
		}
		return margin + call + "\n" + line, end, nil
	}
	before, body, _ := strings.Cut(line, "->")
	if rest, isBlock := strings.CutPrefix(strings.TrimSpace(body), "{"); isBlock {
		return before + "-> { " + call + rest, end, nil
	}
	cut := expressionLength(body)
	return before + "-> { " + call + body[:cut] + "; }" + body[cut:], end, nil
}

func isMethod(head string) bool {
	_, found := lines.Defined(head)
	return found
}

func expressionLength(text string) int {
	depth := 0
	for i, r := range text {
		switch {
		case r == '(':
			depth++
		case depth == 0 && strings.ContainsRune("),;", r):
			return i
		case r == ')':
			depth--
		}
	}
	return len(text)
}
