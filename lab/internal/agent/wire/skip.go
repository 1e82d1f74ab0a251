package wire

import (
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
)

// Skipping asks a search's build to skip the time in which nothing can run.
type Skipping struct {
	// Limit ends a trial by the skipped clock, as Block.Timeout does by the real one.
	Limit    time.Duration `json:"limit"`
	Schedule *Schedule     `json:"schedule,omitempty"`
	// MayCopy lets the trial be a copy of a program whose packages are initialised already.
	MayCopy bool `json:"may_copy,omitempty"`
}

// Schedule draws delays from a seed, at some statements or at all.
type Schedule struct {
	hook.Schedule
	Only   []int `json:"only,omitempty"` // IDs; empty for all
	Except []int `json:"except,omitempty"`
}

// Skipped is what became of a trial that was to skip idle time.
type Skipped struct {
	Time time.Duration `json:"time"`
	// Works says that the runtime passed its self-test, which only a traced trial runs.
	Works bool `json:"works,omitempty"`
	// Forked says that the test started a child, from when on no time was skipped.
	Forked    bool `json:"forked,omitempty"`
	OutOfTime bool `json:"out_of_time,omitempty"` // it reached Skipping.Limit
	Copied    bool `json:"copied,omitempty"`
	// Delayed has the IDs of the statements that the schedule delayed.
	Delayed []int `json:"delayed,omitempty"`
	// Steps are, in a trial that failed, the schedule's delays that let another goroutine go first.
	Steps []Hit `json:"steps,omitempty"`
}
