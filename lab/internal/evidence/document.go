package evidence

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// adviceHeading is over what is meant for whoever measured, and not for a reader.
const adviceHeading = "What to try next"

// document is the one report of a bundle's runs: its lead, each run's own sections, and then their backgrounds as one.
func document(l lead) page.Page {
	runs := l.runs
	doc := page.Page{Title: l.title(), Finding: l.finding(), Private: runs[0].filter}
	var own, background []page.Section
	for i, run := range runs {
		sections := report.PageOf(run.result).Sections
		start := slices.IndexFunc(sections, func(s page.Section) bool { return s.Heading == report.ObservedHeading })
		for _, section := range sections[:start] {
			if section.Heading == adviceHeading {
				continue
			}
			if len(runs) > 1 {
				section.Heading = strings.TrimSuffix("Run "+run.name(i)+": "+section.Heading, ": ")
			}
			own = append(own, section)
		}
		background = joinSections(background, sections[start:])
	}
	for i, section := range background {
		if section.Heading == report.RepeatHeading {
			background[i].Heading, background[i].Parts = "How it was measured", measuringCommands(runs)
		}
	}
	doc.Sections = slices.Concat(l.sections(), own, []page.Section{l.run.instructions()}, background)
	return doc
}

// name calls the run with an index by its number and its kind.
func (b *bundle) name(index int) string {
	kind := string(b.result.Stored.Manifest.Kind)
	if kind == string(store.KindRun) {
		kind = "rates"
	}
	return fmt.Sprintf("%d (%s)", index+1, kind)
}

// locate makes the files of a hunt's findings known by their place in the bundle.
func (b *bundle) locate() {
	if found := hunt.Of(b.result); found != nil {
		for _, name := range found.Files() {
			*name = path.Join(b.place, path.Base(*name))
		}
	}
}

// joinSections adds to each section the lines and rows that its namesake has, and that it lacks.
func joinSections(into, more []page.Section) []page.Section {
	if into == nil {
		return more
	}
	for i, section := range into {
		namesake, _ := lo.Find(more, func(s page.Section) bool { return s.Heading == section.Heading })
		for at, part := range section.Parts {
			switch other := lo.NthOrEmpty(namesake.Parts, at); part := part.(type) {
			case page.List:
				added, _ := other.(page.List)
				into[i].Parts[at] = lo.Uniq(slices.Concat(part, added))
			case page.Table:
				added, _ := other.(page.Table)
				part.Rows = slices.Concat(part.Rows, added.Rows)
				into[i].Parts[at] = part
			}
		}
	}
	return into
}

// measuringCommands never lets a variable that was given a value take the reader's own in its place.
func measuringCommands(runs []*bundle) []page.Part {
	var lines, asked []string
	for _, run := range runs {
		manifest := run.result.Stored.Manifest
		if len(manifest.Command) == 0 {
			continue
		}
		words, withheld := []string{"racelab"}, privacy.StillWithheld(manifest)
		for i, arg := range manifest.Command {
			key, joined := strings.CutPrefix(arg, "--env=")
			if !slices.Contains(withheld, key) || !joined && lo.NthOrEmpty(manifest.Command, i-1) != "--env" {
				words = append(words, cmdline.Words(arg))
				continue
			}
			words, asked = append(words, strings.TrimSuffix(arg, key)+askingEntry(key)), append(asked, valuePrefix+key)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	if len(lines) == 0 {
		return nil
	}
	parts := []page.Part{page.Code{Text: strings.Join(lines, "\n")}}
	if len(asked) > 0 {
		parts = append(parts, page.Paragraph("The values given with --env are left out. Set "+strings.Join(lo.Uniq(asked), ", ")+" first."))
	}
	return parts
}
