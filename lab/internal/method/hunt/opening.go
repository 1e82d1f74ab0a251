package hunt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// Opening is a finding in at most fifteen lines of a terminal, its heading included.
func Opening(r *verdict.Result, f Finding) []page.Part {
	// The heading, the command with its caption, and two blank lines take the other five.
	const room, perLine = 10, 70
	sentence := "It " + f.Cause + "."
	if !f.opensWithCause() {
		sentence = f.rateSentence()
	}
	return []page.Part{page.Paragraph(sentence), f.Lines(room - (len(sentence)+perLine-1)/perLine), nextStep(r, f)}
}

// opensWithCause is false where the lines say it better, or where it would leave them no room.
func (f Finding) opensWithCause() bool { return f.Late == nil && len(f.Cause) < 270 }

// Cause is what an opening has left out of a finding's sentence.
func Cause(f Finding) page.Paragraph {
	return page.Paragraph(lo.Ternary(f.opensWithCause(), "", "It "+f.Cause+"."))
}

func (f Finding) rateSentence() string {
	if !f.Confirmed {
		return "It failed " + f.Under.Fraction() + " in the search, and is not confirmed."
	}
	return fmt.Sprintf("Under its recipe it %s %s (control %s).", lo.Ternary(f.Hang, "hangs", "fails"), f.Under.Fraction(), f.Control.Fraction())
}

func nextStep(r *verdict.Result, f Finding) page.Code {
	isInGit := slices.ContainsFunc(r.Stored.Manifest.Subjects, func(s store.Subject) bool { return s.Revision != nil })
	switch {
	case !f.Confirmed:
		return page.Code{Caption: "Next, measure it:", Text: cmdline.Line("run", f.Recipe)}
	case isInGit && slices.Contains(r.Stored.Manifest.Command, "--"):
		return page.Code{Caption: "Next, mend it and run:", Text: cmdline.Under(r.Stored, f.Recipe, "compare", "HEAD", ".")}
	}
	return page.Code{Caption: "Next, mend it and run:", Text: cmdline.Under(r.Stored, f.Recipe, "run")}
}

// A role is a line's part in a finding. Where there is no room for all, the higher ranks go.
type role struct {
	rank int
	page.Line
}

// The ranks.
const (
	essential = iota
	leadsThere
	detail
)

// Lines names the user's lines that have a part in a finding, in at most so many.
func (f Finding) Lines(most int) page.Lines {
	roles := failureRoles(f.Failure, f.Signature)
	add := func(rank int, name string, site *wire.Site) {
		if site != nil {
			roles = append(roles, role{rank, page.Line{Role: name, Position: site.Position(), Text: site.Text}})
		}
	}
	if f.Late != nil {
		add(essential, "late", &f.Late.Site)
		add(leadsThere, "  from", f.Late.From)
		for _, hold := range f.Holds {
			if hold.OnStatement() && (hold.At.File != f.Late.File || hold.At.Text != f.Late.Text) {
				add(leadsThere, lo.Ternary(hold.For > 0, "also late", "steered"), &hold.At)
			}
		}
	}
	add(essential, "held call", f.CalledAt)
	if f.First != nil {
		add(essential, "runs first", &f.First.Site)
		add(leadsThere, "  from", f.First.From)
	}
	if f.Wait != nil {
		add(essential, "too short", &f.Wait.Site)
	}
	for _, end := range f.Where {
		spot := role{leadsThere, page.Line{Role: "cause", Position: end.Position(), Text: end.Text, Note: end.Note}}
		if f.Late != nil { // a seed may only steady the race
			spot.rank, spot.Role = detail, "pinned"
		}
		roles = append(roles, spot)
	}
	for rank := detail; rank >= essential; rank-- {
		for i := len(roles) - 1; i >= 0 && len(roles) > most; i-- {
			if roles[i].rank == rank {
				roles = slices.Delete(roles, i, i+1)
			}
		}
	}
	return lo.Map(roles, func(r role, _ int) page.Line { return r.Line })
}

func failureRoles(f failure.Failure, signature string) []role {
	if len(f.Frames) == 0 {
		return lo.Ternary(signature == "", nil, []role{{essential, page.Line{Role: "failure", Text: signature}}})
	}
	at := func(rank int, name string, frame failure.Frame) role {
		return role{rank, page.Line{Role: name, Position: wire.Site{File: frame.File, Line: frame.Line}.Position(), Text: cmp.Or(frame.Text, frame.Func)}}
	}
	inner, outer := f.Frames[0], f.Frames[len(f.Frames)-1]
	roles := []role{at(essential, cmp.Or(map[failure.Kind]string{failure.Panic: "panics", failure.Hang: "stuck"}[f.Kind], "fails"), inner)}
	if inner.Guard != "" {
		roles = append(roles, role{detail, page.Line{Role: "  checks", Text: inner.Guard}})
	}
	if f.Message == "" || !strings.Contains(inner.Text, f.Message) {
		roles = append(roles, role{essential, page.Line{Role: "  says", Text: signature}})
	}
	if outer != inner {
		roles = append(roles, at(leadsThere, lo.Ternary(f.Kind == failure.DataRace, "  meets", "  from"), outer))
	}
	return roles
}
