package wire

import (
	"path"
	"strings"
	"time"
)

// Template is text in which ${NAME} stands for a variable and $$ for a dollar sign. Variables are
// the environment, TRIAL (the trial's number), TRIAL_DIR, and what earlier steps kept.
type Template string

// Literal makes a template that expands to text.
func Literal(text string) Template { return Template(strings.ReplaceAll(text, "$", "$$")) }

// Step is one action or check. Exactly one of the first six fields is set.
type Step struct {
	Run      *Run          `json:"run,omitempty"`
	Connect  *Connect      `json:"connect,omitempty"`
	File     *File         `json:"file,omitempty"`
	Pause    time.Duration `json:"pause,omitempty"`
	Until    *Until        `json:"until,omitempty"`
	Together [][]Step      `json:"together,omitempty"` // actors, released from one barrier

	// Otherwise names the outcome when the step fails; the trial has then failed, and goes on.
	// Without it the trial fails and ends there. The first failure names the trial.
	Otherwise string   `json:"otherwise,omitempty"`
	KeepGoing bool     `json:"keep_going,omitempty"` // go on after a failure without renaming it
	Message   Template `json:"message,omitempty"`    // the failure's text; ${OUTPUT} is what the step read
	PassesAs  string   `json:"passes_as,omitempty"`  // the outcome of a trial that passes

	Mark       string `json:"mark,omitempty"`        // names the moment at which this step ended
	Measure    string `json:"measure,omitempty"`     // names a latency that ends with this step
	From       string `json:"from,omitempty"`        // the mark at which it starts; by default the step's own start
	OnlyFailed bool   `json:"only_failed,omitempty"` // measure only in trials that have already failed
}

// WithArgs copies a Run step, and gives it other words.
func (s Step) WithArgs(args []Template) Step {
	s.Run = new(*s.Run)
	s.Run.Args = args
	return s
}

// Announcer is a program that the agent only pretends to start: it prints its argument as a line. A
// Go test binary never says which package it is, and an image may have no echo to say it.
const Announcer = "racelab-announce"

// Announcement gives the line of a step that runs Announcer.
func (s Step) Announcement() (line string, ok bool) {
	if s.Run == nil || len(s.Run.Args) != 2 || path.Base(string(s.Run.Args[0])) != Announcer {
		return "", false
	}
	return string(s.Run.Args[1]), true
}

// Run starts a program and waits for it to exit, but not for what it left behind.
type Run struct {
	Args []Template `json:"args"`
	Dir  Template   `json:"dir,omitempty"` // relative to WorkDir
	Keep string     `json:"keep,omitempty"`
	// Exit is the wanted exit code, unless AnyExit is set.
	Exit    int  `json:"exit,omitempty"`
	AnyExit bool `json:"any_exit,omitempty"`
	// Want, Matches and Keep look at stdout, trimmed of white space.
	Want     *Template         `json:"want,omitempty"`
	Matches  string            `json:"matches,omitempty"`  // a regular expression
	Outcomes map[string]string `json:"outcomes,omitempty"` // an unwanted output's own outcome, before Otherwise
	Stderr   *Stderr           `json:"stderr,omitempty"`
}

// Stderr checks what a program wrote there, trimmed of white space.
type Stderr struct {
	Keep    string    `json:"keep,omitempty"`
	Want    *Template `json:"want,omitempty"`
	Matches string    `json:"matches,omitempty"`
	// Outcomes names a failure by the longest of these texts that stderr contains. Where there is neither
	// Want nor Matches, to contain one is itself a failure.
	Outcomes map[string]string `json:"outcomes,omitempty"`
}

// Connect dials a Unix socket, or TCP where Address is HOST:PORT without a slash.
type Connect struct {
	Address Template `json:"address"`
	Refused bool     `json:"refused,omitempty"` // want a refusal, or no socket at all
}

// File looks at a path. By default it wants it to exist.
type File struct {
	Path     Template `json:"path"`
	Missing  bool     `json:"missing,omitempty"`
	NonEmpty bool     `json:"non_empty,omitempty"`
	Matches  string   `json:"matches,omitempty"`
	Keep     string   `json:"keep,omitempty"`
}

// Until polls a Run, Connect or File step until it passes. Giving up is the outcome timeout.
type Until struct {
	Probe  Step          `json:"probe"`
	Within time.Duration `json:"within,omitempty"` // by default, the rest of the trial's time
	Every  time.Duration `json:"every,omitempty"`  // by default, as the agent sees fit
}
