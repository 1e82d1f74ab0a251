package condition

import (
	"fmt"
	"strconv"
	"strings"
)

// Expect is what a cell's failure rate should be.
type Expect struct {
	Kind ExpectKind `json:"kind"`
	Rate float64    `json:"rate,omitempty"` // the bound of AtMost and AtLeast
}

// ExpectKind is the word that a scenario uses.
type ExpectKind string

// The kinds of expectation.
const (
	Passes  ExpectKind = "passes"
	Fails   ExpectKind = "fails"
	Any     ExpectKind = "any"
	AtMost  ExpectKind = "at_most"
	AtLeast ExpectKind = "at_least"
)

// String spells e for a table: "passes", "at most 5%".
func (e Expect) String() string {
	switch e.Kind {
	case AtMost:
		return fmt.Sprintf("at most %.6g%%", 100*e.Rate)
	case AtLeast:
		return fmt.Sprintf("at least %.6g%%", 100*e.Rate)
	default:
		return string(e.Kind)
	}
}

// ParseRate reads a rate from 0 to 1, written as 0.05 or 5%.
func ParseRate(text string) (rate float64, ok bool) {
	text = strings.TrimSpace(text)
	if number, percent := strings.CutSuffix(text, "%"); percent {
		text = strings.TrimSpace(number) + "e-2" // exact, where dividing by 100 would round
	}
	rate, err := strconv.ParseFloat(text, 64)
	return rate, err == nil && rate >= 0 && rate <= 1
}
