package experiment

import (
	"slices"
)

// These bound the output that a run stores, however many trials fail.
const (
	examplesPerSignature = 3
	signaturesPerCell    = 100
	exampleBytes         = 64 << 10
)

// examples counts the outputs stored for each of a cell's signatures.
type examples map[string]int

func (e *examples) want(signature string) bool {
	if *e == nil {
		*e = examples{}
	}
	count := (*e)[signature]
	if count >= examplesPerSignature || count == 0 && len(*e) >= signaturesPerCell {
		return false
	}
	(*e)[signature]++
	return true
}

// excerpt keeps the start and the end of long output.
func excerpt(text []byte) []byte {
	if len(text) <= exampleBytes {
		return text
	}
	const half = exampleBytes / 2
	return slices.Concat(text[:half], []byte("\n[racelab left out the middle of this output]\n"), text[len(text)-half:])
}
