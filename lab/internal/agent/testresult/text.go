package testresult

import (
	"bytes"
	"regexp"
)

// How much of each end of a text is kept. After a flood it is little, since the agent shares the trial's memory.
const (
	keptOfTest  = 128 << 10
	keptOfCrash = 2 << 20
	flood       = 16 << 20
	keptInFlood = 2 << 10
)

// keeper makes the texts of one trial.
type keeper struct {
	match *regexp.Regexp
	seen  int // bytes of output so far
}

// text is the start and the end of some lines. What it drops is first searched for the keeper's pattern.
type text struct {
	lines   []byte
	head    int // where the dropped part was
	matched bool
	errors  []string // see Test
}

func (k *keeper) add(t *text, line string) {
	if k.seen > flood {
		k.addWithin(t, line, keptInFlood)
	} else {
		k.addWithin(t, line, keptOfTest)
	}
}

func (k *keeper) addWithin(t *text, line string, kept int) {
	t.lines = append(append(t.lines, line...), '\n')
	if len(t.lines) < t.head+3*kept {
		return
	}
	t.matched = t.matched || k.match != nil && k.match.Match(t.lines[t.head:])
	if t.head == 0 {
		t.head = bytes.LastIndexByte(t.lines[:kept], '\n') + 1
	}
	tail := t.lines[len(t.lines)-kept:]
	if cut := bytes.IndexByte(tail, '\n') + 1; cut < len(tail) {
		tail = tail[cut:]
	}
	t.lines = append(t.lines[:t.head], tail...)
}

func (t *text) empty() bool    { return len(t.lines) == 0 }
func (t *text) String() string { return string(t.lines) }
