package testresult

import (
	"bytes"
	"encoding/json"
)

const eventMark = `"Action":"`

// PlainGo turns the output of go test -json back into that of go test -v. Packages that ran at
// once are put one after another. Any other output comes back as it is.
func PlainGo(output []byte) []byte {
	if !bytes.Contains(output, []byte(eventMark)) {
		return output
	}
	var runs []*bytes.Buffer
	open := map[string]*bytes.Buffer{}
	for line := range bytes.Lines(output) {
		var event struct{ Action, Package, Test, Output string }
		if line[0] != '{' || json.Unmarshal(line, &event) != nil {
			continue
		}
		if event.Action == "output" {
			if open[event.Package] == nil {
				open[event.Package] = new(bytes.Buffer)
				runs = append(runs, open[event.Package])
			}
			open[event.Package].WriteString(event.Output)
		} else if event.Test == "" && (event.Action == "pass" || event.Action == "fail") {
			delete(open, event.Package)
		}
	}
	if len(runs) == 0 {
		return output
	}
	var text []byte
	for _, run := range runs {
		text = append(text, run.Bytes()...)
	}
	return text
}
