package calls

import (
	"path"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func (w *Watched) who(c wire.Call, hold wire.Hold) string {
	name := w.programName(c.Program, c.Title)
	if word := strings.Trim(hold.Args, "*"); word != "" && !strings.Contains(word, " ") && c.Exec == wire.AfterExec {
		name += " (" + word + ")"
	}
	if c.Exec == wire.BeforeExec && (c.Title == c.ParentTitle || !isTitle(c.Program, c.Title)) {
		name = "a fork of " + name
	}
	if c.On == wire.OnThread && c.Name == "start" {
		name = "a new thread of " + name
	} else if c.On == wire.OnThread {
		name = "a thread of " + name
	}
	if c.Exec == wire.BeforeExec || c.Parent == wire.LabProgram {
		return name
	}
	return name + ", started by " + w.programName(c.Parent, c.ParentTitle) + ","
}

// isTitle is true of a name such as "nginx: worker", by which a program tells its processes apart.
func isTitle(program, title string) bool { return strings.HasPrefix(title, program+": ") }

func (w *Watched) programName(program, title string) string {
	if isTitle(program, title) {
		return "the " + strings.Replace(title, ":", "", 1)
	}
	return w.words.mask(program)
}

func (w *Watched) what(c wire.Call) string {
	switch c.Name {
	case "start":
		return "it starts"
	case "futex":
		return "it waits for another thread (futex)"
	case "poll":
		return "it waits for a timer (poll)"
	}
	return w.callText(c)
}

func (w *Watched) callText(c wire.Call) string {
	on := w.words.target(c)
	if name := path.Base(on); path.IsAbs(on) && wordPattern.MatchString(name) {
		on = name
	}
	if on == "" || c.Name == "futex" {
		return c.Name
	}
	return c.Name + "(" + on + ")"
}
