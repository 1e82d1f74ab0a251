package evidence

import (
	"github.com/racelab/racelab/lab/internal/cmdline"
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
	parts := []page.Part{page.Code{Caption: "In the attached folder, with " + needs + ":", Text: "sh " + reproFile}}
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
