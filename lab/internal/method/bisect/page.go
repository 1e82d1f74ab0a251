package bisect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/recheck"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
)

const shownFailures = 5

// Page lists the commits that were tried.
func (a Answer) Page(r *verdict.Result) page.Page {
	b := a.Bisect
	commits := b.Parts()
	if len(r.Cells) > 0 && len(r.Cells[0].Condition) > 0 {
		commits = append(commits, page.Paragraph("Every trial ran under "+r.Cells[0].Condition.String()+"."))
	}
	if b.follows != nil {
		commits = append(commits, page.Paragraph("The counts are of one failure: "+b.follows.text()))
	}
	if len(b.AlsoChanged) > 0 {
		commits = append(commits, page.Paragraph("The ends differ in these too, which --match can follow:"), page.Capped(b.AlsoChanged, shownFailures))
	}
	commits = append(commits, view.DefaultGOMAXPROCS(r.Cells))
	return page.Page{
		Title:   fmt.Sprintf("racelab bisect %s %s", b.Commits[0].Short(), b.Commits[len(b.Commits)-1].Short()),
		Finding: b.Finding(),
		Sections: append([]page.Section{
			{Heading: "Commits", Parts: commits},
			{Heading: "Skipped", Parts: skippedCommitParts(b)},
			{Heading: "What to try next", Parts: bisectionAdvice(b, r)},
		}, view.FailureSections(r, false)...),
	}
}

// Finding is the answer in a sentence or two.
func (b *Bisection) Finding() string {
	return strings.Join(slices.Concat([]string{bisectionFinding(b)}, b.recipeSentences(), b.Latency.sentences()), " ")
}

// Parts is the table of the commits.
func (b *Bisection) Parts() []page.Part {
	text := page.Quantity(len(b.Commits)-1, "commit") + " follow the good end. These were tried or are suspected, oldest first:"
	return []page.Part{page.Paragraph(text), commitTable(b)}
}

// SoFar is one line of progress.
func (b *Bisection) SoFar() string {
	switch l := b.Latency; {
	case l != nil && b.Probability == nil:
		return "do the ends differ? " + l.Ends.Brief()
	case l != nil && l.Step != nil:
		return "timing the suspect against the commit before it: " + l.Step.Brief()
	}
	if b.Probability == nil {
		return fmt.Sprintf("do the ends differ? good %s, bad %s", paired.Text(b.Before), paired.Text(b.After))
	}
	return fmt.Sprintf("%d of %d commits left", len(b.Candidates), len(b.Commits)-1)
}

// probabilityText never rounds up to certainty.
func probabilityText(p float64) string {
	switch {
	case p > 0.999:
		return "over 0.999"
	case p < 0.001:
		return "under 0.001"
	}
	return fmt.Sprintf("%.3f", p)
}

func bisectionFinding(b *Bisection) string {
	ends := fmt.Sprintf("the good end failed %s and the bad end %s", paired.Text(b.Before), paired.Text(b.After))
	what, margin, lacks := "rate", fmt.Sprintf("%.3g points", 100*b.Margin), "does not have the failure, but there"
	if b.Latency != nil {
		ends, what, margin, lacks = b.Latency.Ends.Between("at the good end", "at the bad end"), b.Latency.Ends.Figure(), page.Percent(b.Margin), "cannot be timed, since there"
	}
	switch b.Outcome {
	case NoChange:
		return fmt.Sprintf("No culprit: %s, and their %ss differ by less than %s.", ends, what, margin)
	case NoEvidence:
		at := slices.IndexFunc(b.Commits, func(c BisectedCommit) bool { return c.Cell == b.gaps[0].Cell })
		return fmt.Sprintf("No culprit: %s %s %s.", b.Commits[at].Short(), lacks, b.gaps[0].Text)
	case EndsUnknown:
		return fmt.Sprintf("No culprit: %s, which does not show that the %s changed.", ends, what)
	}
	moved := "rose"
	if b.After.Rate() < b.Before.Rate() {
		moved = "fell"
	}
	change := fmt.Sprintf("failures %s from %s to %s", moved, paired.Text(b.Before), paired.Text(b.After))
	if b.Latency != nil {
		change = b.Latency.Ratio().Move() + ","
	}
	start := slices.IndexFunc(b.Commits, func(c BisectedCommit) bool { return c.SHA == b.Candidates[0] })
	first, last := b.Commits[start], b.Commits[start+len(b.Candidates)-1]
	where := fmt.Sprintf("%s (%s)", first.Short(), first.Subject)
	if len(b.Candidates) > 1 {
		where = fmt.Sprintf("one of the %d commits from %s to %s", len(b.Candidates), first.Short(), last.Short())
	}
	text := fmt.Sprintf("%s at %s, with probability %s", change, where, probabilityText(*b.Probability))
	switch b.Outcome {
	case Found:
		return "Found: " + text + "."
	case HoldLost:
		return "No culprit: " + text + ", but that may only be where the recipe fits."
	case Range:
		return "A range: " + text + "; skipped commits hide which."
	default:
		return "Unfinished: so far, " + text + "."
	}
}

func commitTable(b *Bisection) page.Table {
	const (
		likely       = 0.05
		subjectRunes = 36
	)
	table := page.Table{Header: []string{"", "commit", "failures, rate (95%)", "changed here", "subject"}}
	if b.Latency != nil {
		table.Header[2] = b.Latency.header()
	}
	for i, commit := range b.Commits {
		place, rate, probability := strconv.Itoa(i), "not tried", ""
		switch {
		case i == 0:
			place = "good"
		case i == len(b.Commits)-1:
			place = "bad"
		case commit.Trials == 0 && commit.Skipped == "" && commit.Probability < likely:
			continue
		}
		switch {
		case commit.Skipped != "":
			rate = "skipped"
		case commit.Trials > 0 && b.Latency != nil:
			rate = b.Latency.entry(commit, i == 0)
		case commit.Trials > 0:
			rate = paired.RateText(commit.Score, true)
		}
		if commit.HoldLost {
			rate += ", no hold"
		}
		if i > 0 && b.Probability != nil {
			probability = probabilityText(commit.Probability)
		}
		subject := []rune(commit.Subject)
		if len(subject) > subjectRunes {
			subject = append(subject[:subjectRunes-3], []rune("...")...)
		}
		table.Rows = append(table.Rows, []string{place, commit.Short(), rate, probability, string(subject)})
	}
	return table
}

func skippedCommitParts(b *Bisection) []page.Part {
	const shownLines = 3
	var list page.List
	for _, commit := range b.Commits {
		if commit.Skipped != "" {
			lines := strings.Split(strings.TrimSpace(commit.Skipped), "\n")
			list = append(list, commit.Short()+": "+strings.Join(lines[:min(len(lines), shownLines)], " "))
		}
	}
	if len(list) == 0 {
		return nil
	}
	return []page.Part{list}
}

func bisectionAdvice(b *Bisection, r *verdict.Result) []page.Part {
	switch {
	case b.Outcome == Found:
		return nil
	case b.Latency != nil && b.Outcome != Range:
		return []page.Part{latencyAdvice(b.Outcome)}
	case b.Outcome == HoldLost && b.Recheck != nil && b.Recheck.Outcome == recheck.Found:
		return append([]page.Part{page.Paragraph("The race is on both sides of that commit. Bisect the side that passed again, under the recipe that fits it.")}, b.Recheck.Parts("That side", r)...)
	case b.Outcome == HoldLost:
		return []page.Part{page.Paragraph("Check out the commit that passed next to it, and run `racelab hunt` there.")}
	case b.Outcome == NoEvidence:
		return []page.Part{page.Paragraph("Choose ends at which that test runs, and at one of which it passes.")}
	case b.Outcome == Range:
		return []page.Part{page.Paragraph("Read the commits of the range, or make the command work on the skipped ones and bisect again.")}
	case b.Outcome == Unfinished:
		return []page.Part{page.Paragraph("Give it a longer --budget, or a condition that sets the two rates further apart (--under RECIPE).")}
	case b.Outcome == NoChange:
		return []page.Part{page.Paragraph("The failure is older than the good end, or came from outside the repository. Try an older good end.")}
	case b.Before.Failures+b.After.Failures == 0:
		return []page.Part{page.Paragraph("Neither end failed. Find a condition with `racelab hunt`, and bisect with --under RECIPE.")}
	}
	return []page.Part{page.Paragraph("Give it a longer --budget, or a condition that makes the failure more frequent (--under RECIPE).")}
}
