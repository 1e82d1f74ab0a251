package evidence

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// instructions is the section of the bundle's report that has the other ways to run it.
func (b *bundle) instructions() page.Section {
	var parts []page.Part
	if versions := b.goVersions(); versions != "" {
		parts = append(parts, page.Paragraph("The counts here are from programs built with "+versions+"."))
	}
	if b.noCheckout == "" {
		source := path.Join(b.place, b.ownSource)
		parts = append(parts, page.Code{
			Caption: "To try a fix, name your own checkout in place of " + source + ":", Text: cmdline.Words("sh", path.Join(b.place, reproFile), source),
		})
	}
	again := path.Join(b.place, ".")
	if b.Small && len(b.programs) > 0 {
		again = path.Join(b.place, b.scenarios[0])
		if found := hunt.Of(b.result); found != nil && len(found.Findings) > 0 {
			again = found.Findings[0].Recipe
		}
	}
	command := []string{cmdline.Line("run", again)}
	for _, key := range b.AskedFor {
		command = append(command, "--env", askingEntry(key))
	}
	parts = append(parts, page.Code{Caption: "To measure it again with racelab:", Text: strings.Join(command, " ")})
	return page.Section{Heading: "Run it yourself", Essential: true, Parts: parts}
}

// patchParts says how to see a hunt's first finding with no Docker.
func (b *bundle) patchParts() []page.Part {
	found, patched := lo.Find(lo.FromPtr(hunt.Of(b.result)).Findings, func(f hunt.Finding) bool { return f.Patch != nil })
	if !patched {
		return nil
	}
	written, err := scenario.Parse(found.Recipe, []byte(b.result.Stored.Manifest.Subjects[0].Written))
	if err != nil || len(written.Arms[0].Steps) != 1 {
		return nil
	}
	step := written.Arms[0].Steps[0]
	command := step.CommandArgs()
	// A hang would otherwise wait for go's own ten minutes.
	if found.Hang {
		command = slices.Insert(command, slices.Index(command, "test")+1, "-timeout=20s")
	}
	return []page.Part{page.Code{
		Caption: fmt.Sprintf("With Go alone, %s adds a sleep at the race; it failed %s. The patch applies to your own checkout too:", found.Patch.File, found.Patch.Fraction()),
		Text: fmt.Sprintf("cp -R %s patched && patch -d patched -p1 <%s && (cd %s && %s)",
			cmdline.Words(path.Join(b.place, b.ownSource)), cmdline.Words(found.Patch.File), cmdline.Words(path.Join("patched", step.Dir)), cmdline.Words(command...)),
	}}
}
