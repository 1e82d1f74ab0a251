package report

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// Formats lists what Write takes.
func Formats() []string { return []string{"text", "json", "markdown", "html", "csv", "junit"} }

// Write renders a judged run.
func Write(w io.Writer, format string, r *verdict.Result) error {
	switch format {
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	case "csv":
		return writeCSV(w, r)
	case "junit":
		return writeJUnit(w, r)
	case "text", "markdown", "html":
		return Render(w, format, PageOf(r))
	}
	return fault.Inputf("unknown format %q; use one of %s", format, strings.Join(Formats(), ", "))
}

// Render writes a page as text, markdown or html.
func Render(w io.Writer, format string, page Page) error {
	switch format {
	case "text":
		return writeText(w, page)
	case "markdown":
		return writeMarkdown(w, page)
	case "html":
		return writeHTML(w, page)
	}
	return fault.Inputf("unknown format %q; use one of text, markdown, html", format)
}
