package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const plainProgressEvery = 10 * time.Second

// progress shows a bar on a terminal, and a plain line now and then anywhere else.
type progress struct {
	out            io.Writer
	bar            *progressbar.ProgressBar
	total          int
	done, failures int
	started, shown time.Time
	deadline       time.Time // of a budget, if there is one
}

func newProgress(out io.Writer, total int) *progress {
	p := &progress{out: out, total: total, started: time.Now(), shown: time.Now()}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("CI") == "" && total > 0 {
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(24), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetPredictTime(false), progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionSetRenderBlankState(true))
	}
	return p
}

func (p *progress) trial(failed bool) {
	p.done++
	if failed {
		p.failures++
	}
	// Drawing takes CPU from the trials, so it is rare even on a terminal.
	switch since := time.Since(p.shown); {
	case p.bar != nil && since > 250*time.Millisecond:
		p.bar.Describe(p.status())
		_ = p.bar.Set(min(p.done, p.total))
		p.shown = time.Now()
	case since > plainProgressEvery:
		fmt.Fprintln(p.out, p.status())
		p.shown = time.Now()
	}
}

// status extrapolates from the whole run so far, which interleaving makes a fair sample of the rest.
func (p *progress) status() string {
	left := time.Duration(float64(time.Since(p.started)) * float64(max(0, p.total-p.done)) / float64(p.done))
	if !p.deadline.IsZero() && (p.total == 0 || time.Until(p.deadline) < left) {
		left = max(0, time.Until(p.deadline))
	}
	count := fmt.Sprint(p.done)
	if p.total > 0 {
		count += fmt.Sprint("/", p.total)
	}
	return fmt.Sprintf("%s trials, %d failed, about %v left", count, p.failures, left.Round(time.Second))
}

func (p *progress) close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
