// Package report writes a judged run in each format. It computes nothing: figures come from package
// summary, and the verdict and the leading sections from the run's method.
package report

import (
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// Formats lists what Write takes.
func Formats() []string { return []string{"text", "json", "markdown", "html", "csv", "junit"} }

// HuntFormats also lists what Write takes only for a hunt.
func HuntFormats() []string { return append(Formats(), "sarif") }

// Write renders a judged run.
func Write(w io.Writer, format string, r *verdict.Result) error {
	switch format {
	case "json":
		return writeJSON(w, r)
	case "sarif":
		return writeSARIF(w, r)
	case "csv":
		return writeCSV(w, r)
	case "junit":
		return writeJUnit(w, r)
	case "text":
		var text strings.Builder
		if err := writeText(&text, PageOf(r)); err != nil {
			return err
		}
		_, err := io.WriteString(w, privacy.Unhidden(r.Stored).Hide(text.String()))
		return err
	case "markdown", "html":
		return Render(w, format, PageOf(r))
	}
	return fault.Inputf("unknown format %q; use one of %s", format, strings.Join(Formats(), ", "))
}

// Render writes a page as text, markdown or html.
func Render(w io.Writer, format string, doc page.Page) error {
	switch format {
	case "text":
		return writeText(w, doc)
	case "markdown":
		return writeMarkdown(w, doc)
	case "html":
		return writeHTML(w, doc)
	}
	return fault.Inputf("unknown format %q; use one of text, markdown, html", format)
}

// writeJSON writes one object: the fields of the result, the page's finding, and the fields of the answer.
func writeJSON(w io.Writer, r *verdict.Result) error {
	document, err := json.Marshal(struct {
		*verdict.Result
		Finding string `json:"finding"`
	}{r, r.Answer.Page(r).Finding})
	if err != nil {
		return err
	}
	answer, err := json.Marshal(r.Answer)
	if err != nil {
		return err
	}
	if string(answer) != "{}" {
		document = slices.Concat(document[:len(document)-1], []byte(","), answer[1:])
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(json.RawMessage(hideInStrings(document, privacy.Unhidden(r.Stored))))
}

var jsonString = regexp.MustCompile(`"(?:\\.|[^"\\])*"`)

// hideInStrings changes no number, and leaves the document valid.
func hideInStrings(document []byte, private privacy.Values) []byte {
	if private.None() {
		return document
	}
	return jsonString.ReplaceAllFunc(document, func(quoted []byte) []byte {
		// Neither call can fail: the document was just encoded.
		var text string
		_ = json.Unmarshal(quoted, &text)
		hidden, _ := json.Marshal(private.Hide(text))
		return hidden
	})
}
