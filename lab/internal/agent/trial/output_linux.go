package trial

import (
	"fmt"
	"slices"
	"sync"

	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const outputHalf = wire.OutputLimit / 2

// output keeps the start and the end of what is written to it.
type output struct {
	mu    sync.Mutex
	head  []byte
	tail  []byte // a ring, once it is full
	next  int    // the ring's oldest byte
	total int64
	tee   func([]byte) // if set, gets all of it
}

func (o *output) write(text []byte) { o.writeFramed(text, false) }

// writeFramed gives the marks of a Go test binary to tee alone, since they are of no use to a reader. It
// returns the text without them.
func (o *output) writeFramed(text []byte, framed bool) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.tee != nil {
		o.tee(text)
	}
	if framed {
		text = slices.DeleteFunc(text, func(b byte) bool { return b == testresult.GoFrame[0] })
	}
	o.keep(text)
	return text
}

func (o *output) keep(text []byte) {
	o.total += int64(len(text))
	for _, part := range []*[]byte{&o.head, &o.tail} {
		n := min(len(text), outputHalf-len(*part))
		*part, text = append(*part, text[:n]...), text[n:]
	}
	for len(text) > 0 {
		n := copy(o.tail[o.next:], text)
		o.next, text = (o.next+n)%outputHalf, text[n:]
	}
}

// take moves in what another output contains.
func (o *output) take(other *output) {
	o.write(other.bytes())
	if other.truncated() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.total += other.total - wire.OutputLimit
	}
}

func (o *output) truncated() bool { return o.total > wire.OutputLimit }

// bytes is at most wire.OutputLimit long, with a line in place of what was left out.
func (o *output) bytes() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := slices.Concat(o.head, o.tail[o.next:], o.tail[:o.next])
	if o.truncated() {
		copy(text[outputHalf:], fmt.Sprintf("\n[racelab left out the middle of %d bytes]\n", o.total))
	}
	return text
}
