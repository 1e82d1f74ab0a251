// Package progress tells the user how a run is going: notes, a status now and then, and a bar on a terminal.
package progress

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Drawing takes CPU from the trials, so it is rare even on a terminal.
const (
	barEvery    = 250 * time.Millisecond
	plainEvery  = 10 * time.Second
	statusEvery = 5 * time.Second
)

// Log is where a run's notes go.
type Log struct {
	out     io.Writer
	now     func() time.Time
	started time.Time
	said    time.Time // the last status
	count   *count
}

// count follows one stretch of trials.
type count struct {
	bar                   *progressbar.ProgressBar
	total, done, failures int
	limit                 time.Duration
	started, shown        time.Time
}

// New makes a log. With a nil writer it is silent.
func New(out io.Writer, now func() time.Time) *Log {
	if out == nil {
		out = io.Discard
	}
	return &Log{out: out, now: now, started: now()}
}

// Note writes a line.
func (l *Log) Note(text string) { fmt.Fprintln(l.out, text) }

// Status says how things stand, with the time so far, unless that was said in the last few seconds.
func (l *Log) Status(text func() string) {
	if now := l.now(); l.out != io.Discard && now.Sub(l.said) >= statusEvery {
		l.said = now
		l.Note(fmt.Sprintf("%s: %s", now.Sub(l.started).Round(time.Second), text()))
	}
}

// ShowTrials counts trials until stop is called: in a bar on a terminal, and in a plain line now and then
// anywhere else. A total or a time limit of 0 is none.
func (l *Log) ShowTrials(total int, limit time.Duration) (stop func()) {
	c := &count{total: total, limit: limit, started: l.now(), shown: l.now()}
	if file, ok := l.out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("CI") == "" && total > 0 {
		c.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(file), progressbar.OptionSetWidth(24), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetPredictTime(false), progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionSetRenderBlankState(true))
	}
	l.count = c
	return func() {
		if l.count = nil; c.bar != nil {
			_ = c.bar.Clear()
		}
	}
}

// CountTrial is called by the experiment as each trial ends.
func (l *Log) CountTrial(failed bool) {
	c := l.count
	if c == nil {
		return
	}
	c.done++
	if failed {
		c.failures++
	}
	switch now := l.now(); {
	case c.bar != nil && now.Sub(c.shown) > barEvery:
		c.bar.Describe(c.text(now))
		_ = c.bar.Set(min(c.done, c.total))
		c.shown = now
	case now.Sub(c.shown) > plainEvery:
		l.Note(c.text(now))
		c.shown = now
	}
}

// text extrapolates from all trials so far, which interleaving makes a fair sample of the rest.
func (c *count) text(now time.Time) string {
	elapsed := now.Sub(c.started)
	left := time.Duration(float64(elapsed) * float64(max(0, c.total-c.done)) / float64(c.done))
	if c.limit > 0 && (c.total == 0 || c.limit-elapsed < left) {
		left = max(0, c.limit-elapsed)
	}
	done := fmt.Sprint(c.done)
	if c.total > 0 {
		done += fmt.Sprint("/", c.total)
	}
	return fmt.Sprintf("%s trials, %d failed, about %v left", done, c.failures, left.Round(time.Second))
}
