package hunt

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store"
)

// Page gives each finding a section, and then says what else was seen and how far the hunt looked.
func (a Answer) Page(r *verdict.Result) page.Page {
	hunt := a.Hunt
	doc := page.Page{Title: "racelab hunt " + filepath.Base(r.Run), Finding: huntSentence(r)}
	for i, f := range hunt.Findings {
		doc.Sections = append(doc.Sections, page.Section{Heading: testOrCommand(f.Test), Parts: FindingParts(r, f, i+1)})
	}
	var warnings []page.Part
	for _, warning := range hunt.Warnings {
		warnings = append(warnings, page.Warning(warning))
	}
	doc.Sections = append(doc.Sections,
		page.Section{Heading: "Fails with no help", Parts: brokenParts(hunt.Unprovoked,
			"These failed in plain trials. Only a condition that raises the rate significantly is a finding.")},
	)
	doc.Sections = append(append(doc.Sections, SideSections(hunt)...),
		page.Section{Heading: "What was covered", Parts: append(coverageParts(hunt), warnings...)},
	)
	// The findings name their failures, and counts over several recipes would mean nothing.
	for i, cell := range r.Cells {
		doc.Sections = append(doc.Sections, page.Section{Heading: "Output under " + cell.Condition.String(), Parts: view.Failures(r.Stored, r.Cells[i:i+1]), Background: true})
	}
	return doc
}

// SideSections are about what went wrong in the search, and is no finding.
func SideSections(hunt *Hunt) []page.Section {
	return []page.Section{
		{Heading: "Broken by the watching alone", Parts: brokenParts(hunt.WatchingBreaks,
			"These failed when they were watched, with nothing held, so no hold can be blamed. Watching slows each call a little, and disarms setuid programs.")},
		{Heading: "Failed, but not on demand", Parts: brokenParts(hunt.Unrepeated,
			"These failed in some of the hunt's trials, and it has no recipe for them. "+
				"A larger --budget or --max-hold may find what repeats it.")},
		{Heading: "Failed in another way", Parts: brokenParts(hunt.LeftOut,
			"--match or --like leaves these out. They are not passes, and can hide the failure that was asked for.")},
		{Heading: "Ran out of time", Parts: timeoutParts(hunt.Timeouts)},
		{Heading: "Skipped", Parts: skipParts(hunt)},
	}
}

func testOrCommand(test *string) string {
	if test == nil {
		return "The command"
	}
	return *test
}

func huntSentence(r *verdict.Result) string {
	hunt := Of(r)
	constant := slices.DeleteFunc(slices.Clone(hunt.Unprovoked), func(b Broken) bool { return !b.Always() || b.Trials < fewestPlain })
	switch {
	case len(hunt.Findings) == 1:
		return testOrCommand(hunt.Findings[0].Test) + " " + hunt.Findings[0].Cause + "."
	case len(hunt.Findings) > 1:
		var names []string
		for _, f := range hunt.Findings {
			names = append(names, testOrCommand(f.Test))
		}
		if tests := lo.Uniq(names); len(tests) > 1 {
			return fmt.Sprintf("%d tests can be made to fail, each with its own recipe: %s.", len(tests), page.Some(tests, 5, ", "))
		}
		return fmt.Sprintf("%s has %d races, each with its own recipe. The one that flakes soonest %s.", names[0], len(names), hunt.Findings[0].Cause)
	case hunt.Plain.Trials == 0 && len(hunt.Gaps) > 0:
		return hunt.Unsettled() + "."
	case hunt.Plain.Trials == 0 && hunt.Coverage.Trials > 0:
		return cmp.Or(hunt.Unsettled(), "Found nothing") + ", and the hunt stopped before a plain trial ended."
	case hunt.Plain.Trials == 0 && slices.Contains([]store.Ending{store.Faulted, store.Interrupted}, r.Stored.Manifest.Ending):
		return "The hunt stopped before its first trial ended."
	case hunt.Plain.Trials == 0:
		return "The hunt stopped before its first trial ended; a larger --budget gives it time."
	case len(constant) > 0:
		return fmt.Sprintf("%s already always fails (%s plain trials), so there is no flake to hunt in it; fix that failure first.",
			testOrCommand(constant[0].Test), constant[0].Fraction())
	case len(hunt.Unprovoked) > 0 && hunt.Plain.NearlyAlways() && hunt.Coverage.Places == 0:
		return fmt.Sprintf("The command already fails %s plain trials, so it needs no hunt.", hunt.Plain.Fraction())
	case len(hunt.Unprovoked) > 0:
		return fmt.Sprintf("The command already fails %s plain trials, and no condition that was tried raises that rate significantly.", hunt.Plain.Fraction())
	case len(hunt.WatchingBreaks) > 0:
		return fmt.Sprintf("Watching alone breaks it (%s watched trials, against %s plain ones), so holds can say nothing; no other condition made it fail.",
			hunt.WatchingBreaks[0].Fraction(), hunt.Plain.Fraction())
	}
	unsettled := hunt.Unsettled()
	if unsettled == "" && hunt.triedNoHold() {
		return "The budget ended before any hold was tried, so this shows nothing. " + hunt.Coverage.advice()
	}
	sentence := cmp.Or(unsettled, "Found nothing in "+page.Quantity(hunt.Coverage.Trials, "trial"))
	if hunt.Coverage.OutOfBudget {
		sentence += ", and the budget ended before the search did"
	} else if r.Stored.Manifest.Ending != store.Finished {
		sentence += ", and the search did not finish"
	}
	if unsettled != "" {
		return sentence + "."
	}
	return sentence + ". That is not proof that there is no race."
}

func brokenParts(broken []Broken, about string) []page.Part {
	if len(broken) == 0 {
		return nil
	}
	table := page.Table{Header: []string{"what", "failures/trials", "failure"}}
	for _, b := range broken {
		table.Rows = append(table.Rows, []string{testOrCommand(b.Test), b.Fraction(), b.Signature})
	}
	return []page.Part{page.Paragraph(about), table}
}

func timeoutParts(timeouts []Timeout) []page.Part {
	if len(timeouts) == 0 {
		return nil
	}
	var list page.List
	for _, t := range timeouts {
		list = append(list, fmt.Sprintf("%s %s: %s", testOrCommand(t.Test), t.Cause, cmdline.Line("run", t.Recipe)))
	}
	return []page.Part{page.Paragraph(fmt.Sprintf("These trials reached a time limit (the search's was %s), or were slowed past the cap. "+
		"That can be a hang or mere slowness, so it is not counted as a wrong result.", page.Millis(timeouts[0].LimitMS))), list}
}

// skipParts leaves out the tests that a gap names.
func skipParts(hunt *Hunt) []page.Part {
	const most = 10
	var list []string
	for _, skip := range hunt.Skipped {
		if !slices.ContainsFunc(hunt.Gaps, func(gap verdict.Gap) bool { return gap.Test == skip.Name }) {
			list = append(list, strings.TrimSuffix(skip.Name+": "+skip.Reason, ": "))
		}
	}
	if len(list) == 0 {
		return nil
	}
	return []page.Part{page.Capped(list, most)}
}

func coverageParts(hunt *Hunt) []page.Part {
	c := hunt.Coverage
	if hunt.Plain.Trials == 0 && c.Trials == 0 {
		return nil
	}
	list := page.List{fmt.Sprintf("%s in %s, of a budget of %s; plain trials failed %s",
		page.Quantity(c.Trials, "trial"), page.Millis(c.SpentMS), page.Millis(c.BudgetMS), hunt.Plain.Fraction())}
	if c.Tests > 0 {
		list = append(list, "separate results for "+page.Quantity(c.Tests, "test"))
	}
	for _, alike := range lo.PartitionBy(c.Left, func(left wire.Left) string { return left.Why }) {
		positions := lo.Map(alike, func(left wire.Left, _ int) string { return wire.Site{File: left.File, Line: left.First}.Position() })
		list = append(list, fmt.Sprintf("could not be held (%s): %s", alike[0].Why, page.Some(positions, 3, ", ")))
	}
	if c.NoHolds != "" {
		list = append(list, "no holds: "+c.NoHolds)
	}
	if c.RealSleeps != "" {
		list = append(list, "searched with real sleeps, which is far slower: "+c.RealSleeps)
	}
	if c.Schedules > 0 {
		list = append(list, page.Quantity(c.Schedules, "schedule")+" of many delays each, with idle time skipped")
	}
	if c.Places > 0 {
		text := fmt.Sprintf("holds of up to %s, and %s in all in a trial, at %d of %s",
			page.Millis(c.MaxHoldMS), page.Millis(c.MaxTotalMS), c.PlacesHeld, page.Quantity(c.Places, "place"))
		if missed := c.PlacesTried - c.PlacesHeld; missed > 0 {
			text += fmt.Sprintf("; %d more did not come up again when tried", missed)
		}
		list = append(list, text)
	}
	if c.Places > 0 && c.PlacesTried == c.Places && len(hunt.Findings) == 0 {
		list = append(list, "a pause longer than those holds can still hide a race; --max-hold raises them")
	}
	if len(c.Conditions) > 0 {
		list = append(list, "conditions: "+strings.Join(c.Conditions, "; "))
	}
	if len(c.Causes) > 0 {
		list = append(list, "other causes: "+strings.Join(c.Causes, ", "))
	}
	if len(c.CausesLeftOut) > 0 {
		list = append(list, "not varied: "+strings.Join(c.CausesLeftOut, "; "))
	}
	var left []string
	if untried := c.Places - c.PlacesTried; untried > 0 {
		left = append(left, page.Quantity(untried, "less likely place"))
	}
	if left = append(left, c.ConditionsLeftOut...); len(left) > 0 {
		why := "not tried: "
		if c.OutOfBudget {
			why = "left out by the budget, which --budget raises: "
		}
		list = append(list, why+strings.Join(left, "; "))
	}
	return []page.Part{list}
}

func (c Coverage) advice() string {
	enough := wire.Duration(max(c.EnoughMS, 2*c.BudgetMS))
	return fmt.Sprintf("With trials this slow, --budget %s would do.", enough.Round(time.Second))
}
