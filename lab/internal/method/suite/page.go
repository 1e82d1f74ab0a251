package suite

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// Page leads with the ranked list, and gives each race that counts a section.
func (a Answer) Page(r *verdict.Result) page.Page {
	s := a.Suite.stored
	races := lo.GroupBy(a.Suite.Races, func(race Race) Standing { return race.Standing })
	doc := page.Page{Title: "racelab hunt " + filepath.Base(r.Run), Finding: s.sentence(races, r.Stored.MissingShards()), Sections: []page.Section{
		{Heading: "Races, the smallest margin first", Parts: raceTable(races[Counts], ""), Essential: true},
		{Heading: "Fails with no help", Parts: s.unprovokedParts(), Essential: true},
		{Heading: "Undecided", Parts: raceTable(races[Undecided], "The hunt ended before these were confirmed, or looked for in the base. Hunt again to go on.")},
		{Heading: "The base has these too", Parts: raceTable(races[InBase], "")},
		{Heading: "Over the threshold", Parts: raceTable(races[Generous], "These need a stall of more than "+page.Millis(s.IgnoreOverMS)+", so they do not count.")},
	}}
	for i, race := range races[Counts] {
		doc.Sections = append(doc.Sections, page.Section{Heading: fmt.Sprintf("%d. %s", i+1, race.Breaks[0].Test), Parts: race.parts(r, i+1)})
	}
	doc.Sections = append(doc.Sections, page.Section{Heading: "To accept these races", Parts: s.acceptParts(), Background: len(s.outdated()) == 0})
	doc.Sections = append(doc.Sections, hunt.SideSections(a.Hunt)...)
	covered := append([]page.Part{s.coverage(a.Hunt.Coverage)}, lo.Map(s.Warnings, func(text string, _ int) page.Part { return page.Warning(text) })...)
	doc.Sections = append(doc.Sections, page.Section{Heading: "What was covered", Parts: covered, Essential: true})
	return doc
}

func (s *Stored) sentence(races map[Standing][]Race, missingShards string) string {
	counting := lo.Filter(s.failures(), func(f Failure, _ int) bool { return f.Standing == Counts })
	unprovoked := lo.CountBy(counting, func(f Failure) bool { return f.Unprovoked })
	hunted := page.Quantity(len(s.Tests)-s.count(Unchanged, LeftOut, Skipped), "test")
	noun := lo.Ternary(s.Base == "", "race", "new race")
	undecided := slices.IndexFunc(s.failures(), func(f Failure) bool { return f.Standing == Undecided })
	unsettled := s.asHunt().Unsettled()
	var text string
	switch found := races[Counts]; {
	case len(found) > 0:
		worst := found[0]
		text = fmt.Sprintf("Found %s in %s. %s%s %s.", page.Quantity(len(found), noun), hunted, lo.Ternary(len(found) > 1, "The worst: ", ""), worst.Breaks[0].Test, worst.Cause)
	case unprovoked > 0:
		text = fmt.Sprintf("%s fails with no help, in %s plain trials.", *counting[0].Test, counting[0].Under.Fraction())
	case undecided >= 0:
		f := s.failures()[undecided]
		text = fmt.Sprintf("%s failed %s (%s), and the hunt ended before it could decide on that; hunt again, and it goes on from there.",
			*f.Test, f.Under.Fraction(), f.Signature)
	case unsettled != "":
		text = unsettled + lo.Ternary(s.unfinished(), ". The hunt ended before the search did; hunt again, and it goes on from there.", ".")
	case s.triedNoHold():
		text = fmt.Sprintf("The hunt ended before it tried any hold, so it shows nothing; --budget %s would take every test through the cheap pass.", s.enoughBudget())
	case s.leftApart():
		text = "The hunt ended before the tests had run together, so one of them may now break another; raise --budget, or hunt again."
	case s.Base != "" && s.count(Unchanged, LeftOut) == len(s.Tests):
		text = fmt.Sprintf("No test can reach what has changed since %.10s, so there was nothing to hunt.", s.Base)
	default:
		text = fmt.Sprintf("Found no %s in %s%s. That is not proof that there is none.",
			noun, hunted, lo.Ternary(s.unfinished(), ", and the hunt ended before the search did", ""))
	}
	return strings.TrimSpace(text + " " + missingShards)
}

// enoughBudget leaves as much again for the tests that fail.
func (s *Stored) enoughBudget() string {
	minutes := int(2*wire.Duration(s.SpentMS+s.CheapRestMS)/time.Minute) + 1
	return strconv.Itoa(minutes) + "m"
}

func position(site *wire.Site) string {
	if site == nil {
		return "-"
	}
	return site.Position()
}

// cause says in a few words what is late, or else what the failure needs.
func (race Race) cause() string {
	f := race.failures[0]
	switch {
	case race.Late != nil:
		return race.Late.Position() + " is late"
	case len(race.Where) > 0:
		return "at " + race.Where[0].Position()
	case race.CalledAt != nil:
		return f.Holds[0].Call + " at " + race.CalledAt.Position() + " is late"
	case len(f.Holds) > 0 && f.Holds[0].OnCall() && f.Holds[0].Program != "":
		return f.Holds[0].Call + " in " + f.Holds[0].Program + " is late"
	case len(f.Holds) == 0 && len(race.After) > 0:
		return "after " + page.Some(race.After, 2, ", ")
	}
	_, when, _ := strings.Cut(f.Cause, ") ")
	return strings.TrimPrefix(cmp.Or(when, f.Cause), "when ")
}

func (race Race) margin() string {
	f, text := race.failures[0], "-"
	if f.MarginMS != nil {
		if text = page.Millis(*f.MarginMS); f.stall() > *f.MarginMS {
			text += " (" + page.Millis(f.stall()) + " in all)"
		}
	}
	if f.BaseMarginMS != nil {
		text += ", base " + page.Millis(*f.BaseMarginMS)
	}
	return text
}

func (race Race) tests() []string {
	return lo.Map(race.Breaks, func(b Break, _ int) string { return b.Test })
}

func raceTable(races []Race, about string) []page.Part {
	if len(races) == 0 {
		return nil
	}
	table := page.Table{Caption: about, Header: []string{"#", "margin", "kind", "cause", "runs first", "breaks"}}
	for i, race := range races {
		table.Rows = append(table.Rows, []string{strconv.Itoa(i + 1), race.margin(), race.Kind, race.cause(), position(race.First), page.Some(race.tests(), 3, ", ")})
	}
	return []page.Part{table}
}

// parts are brief in a terminal, where there may be dozens of races.
func (race Race) parts(r *verdict.Result, number int) []page.Part {
	f := race.failures[0]
	var facts page.List
	if len(f.After) > 0 {
		facts = append(facts, "it must run after "+strings.Join(race.After, ", "))
	}
	for _, b := range race.Breaks[1:] {
		facts = append(facts, fmt.Sprintf("it breaks %s too, %s (control %s): %s", b.Test, b.Under.Fraction(), b.Control.Fraction(), b.Signature))
	}
	brief := slices.Clone(facts)
	if race.EditedAt != nil {
		brief = append(brief, "the nearest edit is at "+race.EditedAt.Position())
	}
	if f.Plain != nil {
		brief = append(brief, "with no help it failed "+f.Plain.Fraction())
	}
	if f.Command != nil {
		brief = append(brief, "without racelab, this failed "+f.Command.Fraction()+": "+f.Command.Text)
	}
	if race.Patch != "" {
		brief = append(brief, "patch: "+race.Patch)
	}
	return []page.Part{page.Either{
		Terminal: append(hunt.Opening(r, f.Finding), hunt.Cause(f.Finding), brief),
		Document: append(hunt.FindingParts(r, f.Finding, number), facts),
	}}
}

func (s *Stored) unprovokedParts() []page.Part {
	table := page.Table{Header: []string{"test", "failures/trials", "failure"}}
	for _, f := range s.failures() {
		if f.Unprovoked {
			name := *f.Test + lo.Ternary(len(f.After) > 0, ", after "+page.Some(f.After, 2, ", "), "") + lo.Ternary(f.Standing == InBase, " (in the base too)", "")
			if s.isAccepted(f.failure()) {
				name += " (accepted as a flake, which it is no longer)"
			}
			table.Rows = append(table.Rows, []string{name, f.Under.Fraction(), f.Signature})
		}
	}
	return []page.Part{table}
}

// outdated lists the entries that accept none of the failures of a test that has one that counts.
func (s *Stored) outdated() (entries []string) {
	failures := s.failures()
	for _, a := range s.Accepted {
		counts := func(f Failure) bool { return f.Standing == Counts && within(*f.Test, a.Test) }
		if slices.ContainsFunc(failures, counts) && !slices.ContainsFunc(failures, func(f Failure) bool { return a.covers(f.failure()) }) {
			entries = append(entries, fmt.Sprintf("%s (%q)", a.Test, a.Failure))
		}
	}
	return entries
}

// entries is a file for --accepted with the failures that count, or empty.
func (s *Stored) entries() string {
	lines := []string{"accepted:"}
	for _, f := range s.failures() {
		for _, one := range f.failure().All() {
			if f.Standing == Counts && !s.isAccepted(one) {
				lines = append(lines, fmt.Sprintf("  - test: %q\n    failure: %q", *f.Test, one.Entry()))
			}
		}
	}
	if len(lines) == 1 {
		return ""
	}
	return strings.Join(lo.Uniq(lines), "\n")
}

func (s *Stored) acceptParts() (parts []page.Part) {
	entries, outdated := s.entries(), s.outdated()
	if entries == "" {
		return nil
	}
	if len(outdated) > 0 {
		parts = append(parts, page.Paragraph("What was found is not accepted by "+page.Some(outdated, 5, ", ")+
			". An entry must identify one assertion or panic, which a log line or words that several share do not."))
	}
	const caption = "Put the flakes that you can live with in the file that --accepted names. What fails every time is never accepted:"
	return append(parts, page.Code{Caption: caption, Text: entries, Folded: len(outdated) == 0})
}

func share(part, whole int) string {
	return fmt.Sprintf("%d of %d (%s)", part, whole, page.Percent(float64(part)/float64(max(whole, 1))))
}

func (s *Stored) coverage(c hunt.Coverage) page.List {
	list := page.List{fmt.Sprintf("%s in %s, of a budget of %s", page.Quantity(s.Trials, "trial"), page.Millis(s.SpentMS), page.Millis(s.BudgetMS))}
	add := func(count int, format string, args ...any) {
		if count > 0 {
			list = append(list, fmt.Sprintf(format, args...))
		}
	}
	add(len(s.Like), "looked only for %s", page.Some(lo.Map(s.Like, func(f failure.Failure, _ int) string { return strings.TrimSuffix(f.Test+": "+f.Signature, ": ") }), 3, "; "))
	add(len(s.Taken), "taken from the log: %s", strings.Join(s.Taken, " "))
	add(s.count(Unchanged), "not hunted: %s that cannot reach what has changed since %.10s", page.Quantity(s.count(Unchanged), "test"), s.Base)
	add(len(s.Accepted), "tests whose accepted failures are not looked for: %s", page.Some(lo.UniqMap(s.Accepted, func(a Acceptance, _ int) string { return a.Test }), 5, ", "))
	hunted := len(s.Tests) - s.count(Unchanged, LeftOut)
	add(hunted, "tests through the cheap pass: %s", share(hunted-s.count(Waiting, Unfit, Skipped), hunted))
	add(hunted, "tests with nothing left to try: %s; %d broken, %d searched to the end, and %d that start no goroutine, thread, process or timer",
		share(s.count(Broken, Searched, Quiet), hunted), s.count(Broken), s.count(Searched), s.count(Quiet))
	behind := lo.SumBy(s.Tests, func(t *Test) int { return lo.Ternary(t.State == Broken, max(t.Places-t.PlacesTried, 0), 0) })
	add(c.Places, "places tried one by one, with holds of up to %s: %s%s%s", page.Millis(s.MaxHoldMS), share(c.PlacesTried, c.Places),
		lo.Ternary(s.count(Waiting) > 0, ", in the tests seen so far", ""), lo.Ternary(behind > 0, fmt.Sprintf("; %d left in broken tests", behind), ""))
	earlier := lo.CountBy(s.Tests, func(t *Test) bool { return t.Earlier != "" })
	add(earlier, "taken from earlier hunts of the same code: %s; --anew hunts them again", page.Quantity(earlier, "test"))
	add(s.count(Unsettled), "searched to the end without an answer: %s, which the next hunt searches again", page.Quantity(s.count(Unsettled), "test"))
	add(len(s.NoHolds), "no system call could be held: %s", s.NoHolds)
	for _, t := range s.Tests {
		add(len(t.Why), "%s was not hunted: %s", t.Name, t.Why)
		add(len(t.Lacks), "%s did not run here, so its failure was looked for in all of %s", page.Some(t.Lacks, 3, ", "), t.Name)
	}
	add(s.apart(), "not covered: %s among the others, which shows one that fails only after another", page.Quantity(s.apart(), "test"))
	add(s.count(Waiting, Screened, Held)+s.apart(), "the rest would take about %s; the same command goes on from here", roughly(wire.Duration(s.RestMS)))
	return list
}

func roughly(d time.Duration) string {
	if minutes := int(d/time.Minute) + 1; minutes < 120 {
		return page.Quantity(minutes, "minute")
	}
	return page.Quantity(int(d.Round(time.Hour)/time.Hour), "hour")
}

// Alerts puts each race at its late end, or else at the first test that it breaks. A new one goes to an edited
// line, since a code host shows no other in a pull request.
func (a Answer) Alerts() (alerts []verdict.Alert) {
	siteOf := func(result string) wire.Site {
		t, _ := lo.Find(a.Suite.Tests, func(t Test) bool { return t.has(result) })
		return t.Site
	}
	for _, race := range a.Suite.Races {
		if race.Standing != Counts {
			continue
		}
		alert := race.failures[0].Alert(siteOf(race.Breaks[0].Test))
		if alert.At = lo.FromPtrOr(race.EditedAt, alert.At); race.BaseMarginMS != nil {
			alert.Text += " In the base that takes a stall of " + page.Millis(*race.BaseMarginMS) + "."
		}
		if others := race.tests()[1:]; len(others) > 0 {
			alert.Text += " It also breaks " + page.Some(others, 5, ", ") + "."
		}
		alerts = append(alerts, alert)
	}
	for _, b := range a.Hunt.Unprovoked {
		f, _ := lo.Find(a.Suite.stored.failures(), func(f Failure) bool { return f.Unprovoked && *f.Test == *b.Test })
		alerts = append(alerts, b.Alert(lo.FromPtrOr(f.EditedAt, siteOf(*b.Test))))
	}
	return alerts
}
