package suite

import (
	"errors"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/suite/cilog"
)

// Acceptance is a known failure that the hunt does not look for. It names no line, since the same
// race can be reached at several, and they move.
type Acceptance struct {
	Test    string `json:"test"`
	Failure string `json:"failure,omitempty"` // a signature; empty for any
	Why     string `json:"why,omitempty"`
}

// Check is called by scenario.Decode.
func (a *Acceptance) Check() error {
	if a.Test == "" {
		return errors.New("an accepted race needs `test`")
	}
	return nil
}

// ReadAccepted reads a file of known races.
func ReadAccepted(path string) ([]Acceptance, error) {
	text, err := bounded.ReadFile(path, bounded.Settings)
	if err != nil {
		return nil, fault.Inputf("--accepted: %w", err)
	}
	var file struct{ Accepted []Acceptance }
	err = scenario.Decode(path, text, &file)
	return file.Accepted, err
}

// covers takes a test's acceptance for its subtests too.
func (a Acceptance) covers(test, signature string) bool {
	return cilog.Failure{Test: test}.Within(a.Test) && cilog.Failure{Test: test, Signature: a.Failure}.Resembles(test, signature)
}

func (a Acceptance) concerns(topLevel string) bool {
	return cilog.Failure{Test: a.Test}.Within(topLevel)
}
