package hunt

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/store"
)

// report makes a lead a finding. Without a confirmation it is the best so far of a hunt that was cut short.
func (h *hunter) report(l *lead, c *confirmation) {
	under := h.conditionOf(l.change)
	f := store.Finding{Test: nameOf(l.test), Condition: under.String(), Curve: l.curve}
	if l.margin != nil {
		f.MarginMS = new(store.Milliseconds(*l.margin))
	}
	if c == nil {
		f.Under, f.Signature = l.seen, h.signatures[l.test]
		f.Control = h.plainTally(l.test)
		f.Cause = fmt.Sprintf("failed %d/%d in the search, not confirmed, %s", f.Under.Failures, f.Under.Trials, h.when(l.change))
	} else {
		f.Confirmed, f.Under, f.Control, f.Signature = true, c.under, c.control, c.signature
		f.Cell, f.ControlCell = h.cell(l.change, stageConfirm).ID, h.cell(change{}, stageConfirm).ID
		f.Cause = fmt.Sprintf("fails %d/%d (control %d/%d) %s", f.Under.Failures, f.Under.Trials, f.Control.Failures, f.Control.Trials, h.when(l.change))
		if len(l.places) > 0 {
			f.Curve = sortedCurve(append(slices.Clone(l.curve), store.Point{HoldMS: store.Milliseconds(l.length), Tally: c.under}))
		}
		f.Passing, f.Failing = h.timelines(l)
	}

	f.Recipe = cmp.Or(h.findings[l.test].Recipe, numbered("recipe", len(h.findings)))
	h.fail(h.Recipe(f.Recipe, subjectOf(l.test)+" "+f.Cause, under))
	h.findings[l.test] = f
}

func (h *hunter) reportTimeout(c change, seen store.Tally) {
	under := h.conditionOf(c)
	t := store.Timeout{Condition: under.String(), LimitMS: store.Milliseconds(h.limit), Tally: seen}
	t.Cause = fmt.Sprintf("ran out of time in %d/%d %s", seen.Failures, seen.Trials, h.when(c))
	t.Recipe = numbered("timeout", len(h.answer.Timeouts))
	h.fail(h.Recipe(t.Recipe, "the command "+t.Cause, under))
	h.answer.Timeouts = append(h.answer.Timeouts, t)
}

func numbered(name string, earlier int) string {
	if earlier > 0 {
		name += "-" + strconv.Itoa(earlier+1)
	}
	return name + ".yaml"
}

func subjectOf(test string) string { return cmp.Or(test, "the command") }

// when says a change in words.
func (h *hunter) when(c change) string {
	var holds, parts []string
	for _, p := range slices.SortedStableFunc(slices.Values(c.places), byTime) {
		holds = append(holds, h.who(p)+" is held before "+h.what(p))
	}
	if len(holds) > 0 {
		parts = append(parts, "when "+strings.Join(holds, " and "))
	}
	if c.cpu.Cores() > 0 {
		parts = append(parts, "on "+plural(c.cpu.Cores(), "core", "cores"))
	}
	if c.cpu.CPUs() > 0 {
		parts = append(parts, fmt.Sprintf("under a quota of %v CPU", c.cpu.CPUs()))
	}
	if c.cpu.GOMAXPROCS() > 0 {
		parts = append(parts, fmt.Sprintf("with GOMAXPROCS=%d", c.cpu.GOMAXPROCS()))
	}
	if c.cpu.Load() > 0 {
		parts = append(parts, "beside "+plural(c.cpu.Load(), "busy process", "busy processes"))
	}
	return strings.Join(parts, " ")
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "one " + one
	}
	return strconv.Itoa(n) + " " + many
}

func (h *hunter) who(p *place) string {
	c := p.call
	name := h.programName(c.Program, c.Title)
	if word := strings.Trim(p.hold.Args, "*"); word != "" && !strings.Contains(word, " ") && c.Exec == wire.AfterExec {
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
	return name + ", started by " + h.programName(c.Parent, c.ParentTitle) + ","
}

// isTitle is true of a name such as "nginx: worker", by which a program tells its processes apart.
func isTitle(program, title string) bool { return strings.HasPrefix(title, program+": ") }

func (h *hunter) programName(program, title string) string {
	if isTitle(program, title) {
		return "the " + strings.Replace(title, ":", "", 1)
	}
	return h.words.mask(program)
}

func (h *hunter) what(p *place) string {
	text := h.callText(p.call)
	switch p.call.Name {
	case "start":
		text = "it starts"
	case "futex":
		text = "it waits for another thread (futex)"
	case "poll":
		text = "it waits for a timer (poll)"
	}
	switch first, last := p.hold.First, p.hold.Last; {
	case first < last:
		text += ", the " + ordinal(first) + " to " + ordinal(last) + " such calls"
	case first > 0:
		text += ", the " + ordinal(first) + " such call"
	case !slices.Contains(h.places, p):
		text += ", each time"
	}
	return text
}

func (h *hunter) callText(c wire.Call) string {
	on := h.words.target(c)
	if name := path.Base(on); path.IsAbs(on) && wordPattern.MatchString(name) {
		on = name
	}
	if on == "" || c.Name == "futex" {
		return c.Name
	}
	return c.Name + "(" + on + ")"
}

func ordinal(n int) string {
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n/10%10 != 1 {
		suffix = []string{"st", "nd", "rd"}[last-1]
	}
	return strconv.Itoa(n) + suffix
}
