package testresult

import (
	"encoding/json"
	"strings"
)

const eventMark = `"Action":"`

// GoEvent is one line of go test -json.
type GoEvent struct{ Action, Package, Test, Output, OutputType string }

// ReadGoEvent reports false for any other line.
func ReadGoEvent(line string) (event GoEvent, ok bool) {
	if !strings.HasPrefix(line, "{") || !strings.Contains(line, eventMark) {
		return GoEvent{}, false
	}
	err := json.Unmarshal([]byte(line), &event)
	return event, err == nil
}

// readEvent gives each package a stream of its own, since several run at once.
func (r *goReader) readEvent(event GoEvent) {
	if r.packages[event.Package] == nil {
		r.packages[event.Package] = r.newStream()
	}
	s := r.packages[event.Package]
	if event.OutputType == "error" && s.unfinished == "" {
		s.unfinished = errorBegins
	}
	for piece := range strings.Lines(event.Output) {
		// A long line comes in several events.
		if s.unfinished += piece; strings.HasSuffix(piece, "\n") || len(s.unfinished) > keptOfTest {
			s.read(strings.TrimRight(s.unfinished, "\r\n"))
			s.unfinished = ""
		}
	}
}
