package report

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// SaveForCI writes what a CI job shows into each directory: junit.xml, report.html and summary.md.
func SaveForCI(result *verdict.Result, dirs ...string) error {
	for _, file := range []struct{ name, format string }{{"junit.xml", "junit"}, {"report.html", "html"}, {"summary.md", "markdown"}} {
		var text bytes.Buffer
		err := Write(&text, file.format, result)
		for _, dir := range dirs {
			if err == nil {
				err = errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, file.name), text.Bytes(), 0o644))
			}
		}
		if err != nil {
			return fmt.Errorf("write %s: %w", file.name, err)
		}
	}
	return nil
}
