package compare

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// HuntedFile contains a hunt.Hunt with the one finding whose recipe was given, in the run's directory.
const HuntedFile = "hunted.json"

// keptOf leaves out the files and cells of a finding, which are its own run's.
func keptOf(f hunt.Finding) hunt.Hunt {
	if f.Recipe, f.Cell, f.ControlCell = "", "", ""; f.Patch != nil {
		f.Patch = new(*f.Patch)
		f.Patch.File = ""
	}
	return hunt.Hunt{Format: store.Format, Findings: []hunt.Finding{f}}
}

// baseFailure is the base's most frequent, with what the hunt knows of it. It has no Cause if the hunt was of another.
func baseFailure(r judged) (f hunt.Finding, found bool) {
	if len(r.Contrasts) != 1 || !r.Asked.Recipe {
		return f, false
	}
	base, _ := lo.Find(r.Cells, func(cell summary.Cell) bool { return cell.ID == r.Contrasts[0].BaseCell })
	if len(base.Signatures) == 0 {
		return f, false
	}
	typed := func(s summary.Signature) failure.Failure {
		return lo.FromPtrOr(s.Failure, failure.Failure{Signature: s.Text})
	}
	f.SetFailure(typed(base.Signatures[0]))
	seen := slices.Clone(base.Signatures[:1])
	for _, test := range base.Tests {
		seen = append(seen, lo.Take(test.Signatures, 1)...)
	}
	for _, hunted := range r.hunted.Findings {
		if slices.ContainsFunc(seen, func(s summary.Signature) bool { return failure.Same(hunted.Failure, typed(s)) }) {
			return hunted, true
		}
	}
	return f, true
}

func causeOf(f hunt.Finding) page.Paragraph {
	if f.Cause == "" {
		return ""
	}
	return page.Paragraph("Cause: " + lo.FromPtrOr(f.Test, "the command") + " " + f.Cause + ".")
}

// raceParts tell a reader who has not seen the hunt what the base's failure is.
func raceParts(r judged) []page.Part {
	const everyLine = 20
	f, _ := baseFailure(r)
	if f.Cause == "" {
		return nil
	}
	parts := []page.Part{causeOf(f), f.Lines(everyLine)}
	if f.Patch != nil {
		parts = append(parts, page.Patch{Caption: f.PatchSentence() + " It applies to the base:", Text: f.Patch.Text})
	}
	return parts
}

// pasteParts are a fix's text for a pull request. With the title and the finding, they take at most 30 lines of Markdown.
func pasteParts(r judged) []page.Part {
	const room, mostRoles = 12, 7 // lines of code
	f, found := baseFailure(r)
	if !found || r.Verdict != Fixed || len(r.Breaks) > 0 {
		return nil
	}
	lines := f.Lines(mostRoles)
	parts := []page.Part{lines, causeOf(f)}
	if f.Command != nil {
		parts = append(parts, page.Code{Caption: "This shows it without racelab, and failed " + f.Command.Fraction() + ":", Text: f.Command.Text})
	} else if f.Patch != nil && f.Late != nil {
		parts = append(parts, page.Patch{Caption: f.PatchSentence() + " The fold has all of it.", Text: excerptOf(f.Patch.Text, f.Late.Text, room-len(lines))})
	}
	c, sequential := r.Contrasts[0], r.Stored.Manifest.Sequential
	return append(parts, page.Table{
		Header: []string{"under the recipe", "before: " + armRevision(r, r.Asked.Base, BaseArm), "after: " + armRevision(r, r.Asked.Head, HeadArm)},
		Rows:   [][]string{{"failures, rate (95% interval)", paired.RateText(c.Base, sequential), paired.RateText(c.Head, sequential)}},
	})
}

// excerptOf gives the lines that a patch adds before a statement, and that statement. Where the patch has changed the
// statement too, it gives the longest addition.
func excerptOf(patch, statement string, most int) string {
	var best, added []string
	for line := range strings.Lines(patch + " \n") {
		if strings.HasPrefix(line, "+") && !strings.HasPrefix(line, "+++ ") {
			added = append(added, line)
			continue
		}
		if len(added) > 0 && strings.HasPrefix(strings.Join(strings.Fields(line), " "), statement) {
			best = slices.Concat(added, []string{line})
			break
		}
		if len(added) > len(best) {
			best = added
		}
		added = nil
	}
	if len(best) > most {
		best = append(best[:most-1], "...")
	}
	return strings.Join(best, "")
}
