package evidence

import (
	"fmt"
	"path"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// instructions is the section of the bundle's report that says how to run it.
func (b *bundle) instructions(result *verdict.Result) page.Section {
	needs := "Docker and a shell"
	if b.Small {
		needs = "Docker, Go and a shell"
	}
	parts := append([]page.Part{page.Code{Caption: "In the attached folder, with " + needs + ":", Text: "sh " + reproFile}}, b.patchParts(result)...)
	if versions := b.goVersions(); versions != "" {
		parts = append(parts, page.Paragraph("The counts here are from programs built with "+versions+"."))
	}
	if b.noCheckout == "" {
		parts = append(parts, page.Code{Caption: "To try a fix, name your own checkout in place of " + b.ownSource + ":", Text: cmdline.Words("sh", reproFile, b.ownSource)})
	}
	again := "."
	if b.Small && len(b.programs) > 0 {
		again = b.scenarios[0]
		if found := hunt.Of(result); found != nil && len(found.Findings) > 0 {
			again = found.Findings[0].Recipe
		}
	}
	parts = append(parts, page.Code{Caption: "Or with racelab:", Text: cmdline.Line("run", again)})
	return page.Section{Heading: "Run it yourself", Essential: true, Parts: parts}
}

// patchParts says how to see a hunt's first finding with no Docker.
func (b *bundle) patchParts(result *verdict.Result) []page.Part {
	found, patched := lo.Find(lo.FromPtr(hunt.Of(result)).Findings, func(f hunt.Finding) bool { return f.Patch != nil })
	if !patched {
		return nil
	}
	written, err := scenario.Parse(found.Recipe, []byte(result.Stored.Manifest.Subjects[0].Written))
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
			cmdline.Words(b.ownSource), cmdline.Words(found.Patch.File), cmdline.Words(path.Join("patched", step.Dir)), cmdline.Words(command...)),
	}}
}
