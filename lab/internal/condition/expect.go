package condition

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
