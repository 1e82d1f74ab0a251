package report

import (
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// redaction prepares texts for the formats that get posted. Its zero value only makes them printable.
type redaction struct{ *privacy.Filter }

func (p redaction) text(text string) string {
	if p.Filter == nil {
		return page.Printable(text)
	}
	// A value can contain control characters, and a colour code can split one, so it is looked for twice.
	return p.Text(page.Printable(p.Hide(text)))
}

func (p redaction) line(text string) string { return page.OneLine(p.text(text)) }

func (p redaction) lines(texts []string) []string {
	return lo.Map(texts, func(text string, _ int) string { return p.line(text) })
}
