package engine

import (
	"strings"
	"sync"
)

const (
	tailBytes = 32 << 10
	tailLines = 30
)

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-tailBytes):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.text), "\uFFFD"))
}

func (t *tail) lastLines() string {
	lines := strings.Split(t.String(), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
