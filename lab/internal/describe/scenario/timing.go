package scenario

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// trialLatency is the latency that every cell has.
const trialLatency = "trial"

// checkTiming follows each arm's trial through its hooks, and checks its marks and measures.
func checkTiming(root *node) {
	// The shorthand's one arm has no hooks of its own.
	arms := []entry{{value: &node{entries: []entry{{textNode("steps"), root.get("steps")}}}}}
	if named := root.get("arms"); named != nil {
		arms = named.entries
	}
	for _, e := range arms {
		arm, once, trial := e.value, timeline{untimed: true}, timeline{}
		once.follow(root.get("before_all"))
		once.follow(arm.get("before_all"))
		for _, steps := range []*node{root.get("before_each"), arm.get("before_each"), arm.get("steps"), arm.get("after_each"), root.get("after_each")} {
			trial.follow(steps)
		}
	}
}

// timeline has the names that a trial has met so far.
type timeline struct {
	untimed  bool
	marks    []string // those that are certain to have passed
	allMarks []string // with those of other actors
	measures []string
}

func (t *timeline) follow(steps *node) {
	if steps == nil {
		return
	}
	previous := ""
	for _, step := range steps.asList() {
		command := compiledCommand(step)
		if command != "" && command == previous {
			continue
		}
		previous = command
		if actors := step.get("together"); actors != nil {
			before, after := t.marks, slices.Clone(t.marks)
			for _, actor := range actors.items {
				t.marks = slices.Clone(before)
				t.follow(actor)
				after = append(after, t.marks[len(before):]...)
			}
			t.marks = after
		}
		t.measure(step)
		if mark := step.get("mark"); mark != nil {
			if slices.Contains(t.allMarks, mark.text) {
				mark.failf("mark `%s` is set twice in one trial", mark.text)
			}
			t.marks, t.allMarks = append(t.marks, mark.text), append(t.allMarks, mark.text)
		}
	}
}

// compiledCommand is the same for the steps that a stored go test has for each of its builds, of which a trial runs one. Others give "".
func compiledCommand(step *node) string {
	run := step.get("run")
	if run == nil || len(run.items) == 0 || !strings.HasPrefix(run.items[0].text, wire.BinDir+"/") {
		return ""
	}
	command, _, isVariant := strings.Cut(run.items[0].text, "@")
	if !isVariant {
		return ""
	}
	return command
}

func (t *timeline) measure(step *node) {
	name, from, onlyFailed := step.get("measure"), step.get("from"), step.get("only_failed")
	if name == nil {
		for _, option := range []*node{from, onlyFailed} {
			if option != nil {
				option.failf("`%s` needs a `measure`", option.name)
			}
		}
		return
	}
	replaces := onlyFailed != nil && read[bool](onlyFailed)
	switch {
	case t.untimed:
		name.failf("`before_all` is part of no trial, so it cannot measure")
	case name.text == trialLatency:
		name.failf("`%s` is the latency of the whole trial; choose another name", name.text)
	case slices.Contains(t.measures, name.text) && !replaces:
		name.failf("`%s` is measured twice in one trial; rename one, or give the second `only_failed`", name.text)
	case from != nil && !slices.Contains(t.marks, from.text):
		from.failf("no earlier step has `mark: %s`%s", from.text, hint(from.text, t.marks))
	}
	t.measures = append(t.measures, name.text)
}
