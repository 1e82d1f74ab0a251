package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/store"
)

// How much of a scenario's failures a report shows. The JSON has all.
const (
	terminalSignatures = 5
	documentSignatures = 20
	shownOutputBytes   = 16_000
)

// failure is a signature over several cells.
type failure struct {
	summary.Signature
	arms  []string
	other bool // it missed --match
}

func failuresOf(cells []summary.Cell) []failure {
	var all []failure
	for _, cell := range cells {
		for i, signature := range slices.Concat(cell.Signatures, cell.OtherSignatures) {
			all = append(all, failure{signature, []string{cell.Arm}, i >= len(cell.Signatures)})
		}
	}
	var merged []failure
	for _, same := range groupBy(all, func(f failure) string { return strconv.FormatBool(f.other) + f.Text }) {
		sum := same[0]
		for _, f := range same[1:] {
			sum.Count += f.Count
			sum.Output = cmp.Or(sum.Output, f.Output)
			if !slices.Contains(sum.arms, f.arms[0]) {
				sum.arms = append(sum.arms, f.arms[0])
			}
		}
		merged = append(merged, sum)
	}
	rank := func(f failure) int {
		switch {
		case f.Text == summary.Overflow:
			return 2
		case f.other:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(merged, func(a, b failure) int { return cmp.Or(rank(a)-rank(b), b.Count-a.Count) })
	return merged
}

func (f failure) caption(nameArms bool) string {
	count := Quantity(f.Count, "failure")
	if f.other {
		count += " that --match does not match"
	}
	if nameArms {
		count += " in " + some(f.arms, 4, ", ")
	}
	return count
}

// failureParts gives each signature once, with its count and a real output.
func failureParts(run *store.Run, cells []summary.Cell) []Part {
	failures := failuresOf(cells)
	if len(failures) == 0 {
		return nil
	}
	nameArms := layoutOf(cells).arms
	more := func(shown int) string {
		return fmt.Sprintf("%s; --format json has them all.", Quantity(len(failures)-shown, "more signature"))
	}
	var list List
	for _, f := range failures[:min(len(failures), terminalSignatures)] {
		list = append(list, f.caption(nameArms)+": "+f.Text)
	}
	if len(failures) > terminalSignatures {
		list = append(list, more(terminalSignatures))
	}
	var document []Part
	for _, f := range failures[:min(len(failures), documentSignatures)] {
		document = append(document, example{run: run, count: f.caption(nameArms), Signature: f.Signature})
	}
	if len(failures) > documentSignatures {
		document = append(document, Paragraph(more(documentSignatures)))
	}
	if ended := endedSentence(cells); ended != "" {
		list, document = append(list, ended), append(document, Paragraph(ended))
	}
	return append([]Part{either{[]Part{list}, document}}, testParts(cells)...)
}

// example is a signature whose output is read only by the formats that show it.
type example struct {
	run   *store.Run
	count string
	summary.Signature
}

func (example) isPart() {}

func (e example) code(private *redaction) Code {
	if e.Output != "" {
		// Old output can have been pruned; the signature then stands alone.
		if output, err := e.run.Output(e.Output); err == nil && len(output) > 0 {
			// The cut that shows comes after the redaction, so that it cannot leave half a value.
			text := excerpt(private.text(excerpt(string(output), 8*shownOutputBytes)), shownOutputBytes)
			if oneLine(text) != private.line(e.Text) {
				return Code{Caption: e.count + ": " + e.Text, Text: text, Folded: true}
			}
		}
	}
	return Code{Caption: e.count + ":", Text: e.Text}
}

func endedSentence(cells []summary.Cell) string {
	var early, atLimit int
	var slowest, limit float64
	for _, cell := range cells {
		if cell.Ended == nil {
			continue
		}
		early, atLimit = early+cell.Ended.Early, atLimit+cell.Ended.AtLimit
		if ms := cell.Ended.SlowestEarlyMS; ms != nil && *ms >= slowest {
			slowest, limit = *ms, cell.Ended.LimitMS
		}
	}
	within := fmt.Sprintf("within %s of the %s allowed", Millis(slowest), Millis(limit))
	switch {
	case early+atLimit == 0:
		return ""
	case early == 0:
		return "Every failure ended at a time limit, which points to starvation or a hang. A longer limit tells which."
	case atLimit > 0:
		return fmt.Sprintf("Of the failures, %d ended early, %s, and %d at a time limit (starvation or a hang).", early, within, atLimit)
	case slowest > limit/2:
		return fmt.Sprintf("Every failure ended before the time limit, %s.", within)
	}
	return fmt.Sprintf("Every failure ended early, %s, which suggests ordering, not starvation.", within)
}
