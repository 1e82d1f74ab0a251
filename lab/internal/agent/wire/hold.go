package wire

import "time"

// Hold delays one system call of one process.
type Hold struct {
	Program string        `json:"program,omitempty"`
	Call    string        `json:"call"`
	For     time.Duration `json:"for"`
}

// Call is one watched system call.
type Call struct {
	At      time.Duration `json:"at"`
	Program string        `json:"program"`
	Name    string        `json:"name"`
}
