package store

import "fmt"

// Score counts trials. Its methods are the one rule for how a status counts: an error is no trial,
// and a failure that missed --match is neither a failure nor a pass.
type Score struct {
	Trials   int `json:"trials"`
	Failures int `json:"failures"`
	Other    int `json:"other_failures,omitempty"`
}

// Count adds one trial, or one test's result in it.
func (s *Score) Count(status Status) {
	switch status {
	case Error:
		return
	case Fail:
		s.Failures++
	case Other:
		s.Other++
	}
	s.Trials++
}

// Add sums two scores.
func (s *Score) Add(other Score) {
	s.Trials += other.Trials
	s.Failures += other.Failures
	s.Other += other.Other
}

// NotPassed counts failures of both kinds.
func (s Score) NotPassed() int { return s.Failures + s.Other }

// Rate is 0 without trials.
func (s Score) Rate() float64 { return float64(s.Failures) / float64(max(s.Trials, 1)) }

// Fraction writes failures of trials: "3/20".
func (s Score) Fraction() string { return fmt.Sprintf("%d/%d", s.Failures, s.Trials) }

// StatusOf is how a test's result counts among that test's own trials.
func StatusOf(test Test) Status {
	switch {
	case test.Failed:
		return Fail
	case test.Other:
		return Other
	}
	return Pass
}

// Always reports whether there were trials, and all failed.
func (s Score) Always() bool { return s.Trials > 0 && s.Failures == s.Trials }

// NearlyAlways reports whether at least nine trials in ten failed.
func (s Score) NearlyAlways() bool { return s.Trials > 0 && 10*s.Failures >= 9*s.Trials }
