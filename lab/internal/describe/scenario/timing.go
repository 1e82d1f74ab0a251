package scenario

import "slices"

// trialLatency is the latency that every cell has.
const trialLatency = "trial"

// checkTiming follows each arm's trial through its hooks, and checks its marks and measures.
func checkTiming(root *node) error {
	once := timeline{untimed: true}
	if err := once.follow(root.get("before_all")); err != nil {
		return err
	}
	arms := []*node{root}
	if named := root.get("arms"); named != nil {
		arms = nil
		for _, e := range named.entries {
			arms = append(arms, e.value)
		}
	}
	for _, arm := range arms {
		var trial timeline
		for _, steps := range []*node{root.get("before_each"), arm.get("steps"), root.get("after_each")} {
			if err := trial.follow(steps); err != nil {
				return err
			}
		}
	}
	return nil
}

// timeline holds the names that a trial has met so far.
type timeline struct {
	untimed  bool
	marks    []string // those that are certain to have passed
	allMarks []string // with those of other actors
	measures []string
}

func (t *timeline) follow(steps *node) error {
	if steps == nil {
		return nil
	}
	for _, step := range steps.asList() {
		if actors := step.get("together"); actors != nil {
			before, after := t.marks, slices.Clone(t.marks)
			for _, actor := range actors.items {
				t.marks = slices.Clone(before)
				if err := t.follow(actor); err != nil {
					return err
				}
				after = append(after, t.marks[len(before):]...)
			}
			t.marks = after
		}
		if err := t.measure(step); err != nil {
			return err
		}
		if mark := step.get("mark"); mark != nil {
			if slices.Contains(t.allMarks, mark.text) {
				return mark.errorf("mark `%s` is set twice in one trial", mark.text)
			}
			t.marks, t.allMarks = append(t.marks, mark.text), append(t.allMarks, mark.text)
		}
	}
	return nil
}

func (t *timeline) measure(step *node) error {
	name, from, onlyFailed := step.get("measure"), step.get("from"), step.get("only_failed")
	if name == nil {
		for _, option := range []*node{from, onlyFailed} {
			if option != nil {
				return option.errorf("`%s` needs a `measure`", option.name)
			}
		}
		return nil
	}
	var replaces bool
	if onlyFailed != nil {
		if err := decode(onlyFailed, &replaces); err != nil {
			return err
		}
	}
	switch {
	case t.untimed:
		return name.errorf("`before_all` is part of no trial, so it cannot measure")
	case name.text == trialLatency:
		return name.errorf("`%s` is the latency of the whole trial; choose another name", name.text)
	case slices.Contains(t.measures, name.text) && !replaces:
		return name.errorf("`%s` is measured twice in one trial; rename one, or give the second `only_failed`", name.text)
	case from != nil && !slices.Contains(t.marks, from.text):
		return from.errorf("no earlier step has `mark: %s`%s", from.text, hint(from.text, t.marks))
	}
	t.measures = append(t.measures, name.text)
	return nil
}
