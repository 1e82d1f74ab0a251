package trial

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Job runs a file of requests; a count above zero replaces each block's own. For each block it prints
// FAILURES/TRIALS to out, and what is set apart to errOut. It must run on the first thread.
func Job(file string, count int, out, errOut io.Writer) error {
	requests, err := readJob(file)
	if err != nil {
		return err
	}
	tallies := make([]tally, len(requests))
	for i, request := range requests {
		if block := request.Block; block != nil {
			block.Count = cmp.Or(count, block.Count)
			if err := tallies[i].prepare(block); err != nil {
				return fmt.Errorf("%s: request %d: %w", file, i+1, err)
			}
		}
	}
	l, err := newLab()
	if err != nil {
		return err
	}
	l.catchSignals(true)
	defer l.killDescendants()
	for i, request := range requests {
		t := &tallies[i]
		ended := l.answer(order{request, &t.stop}, func(event wire.Event) {
			switch {
			case l.exiting.Load():
				select {} // an interrupted block has no count to print, and the exit is under way
			case event.Fault != nil:
				err = errors.New(event.Fault.Message)
			case event.Trial != nil:
				t.add(event.Trial)
			case event.Done != nil:
				err = t.report(out, errOut)
			}
		})
		if t.others > 0 {
			fmt.Fprintf(errOut, "other failures, which do not match %s: %d\n", t.match, t.others)
		}
		if t.errors > 0 {
			fmt.Fprintf(errOut, "errors, not counted: %d; the first: %s\n", t.errors, t.firstError)
		}
		if err := errors.Join(err, ended); err != nil {
			return err
		}
	}
	return nil
}

type tally struct {
	match, masked                    *regexp.Regexp
	mayNotStart                      bool
	stop                             atomic.Bool
	trials, failures, others, errors int
	firstError                       string
	firstFailure, unstarted          *wire.Trial
}

func (t *tally) prepare(block *wire.Block) (err error) {
	t.mayNotStart = block.MayNotStart
	if t.match, err = regexp.Compile(block.Match); err == nil && block.Masked != "" {
		t.masked, err = regexp.Compile(block.Masked)
	}
	return err
}

// announcement is a line that names a test which did not fail.
var announcement = regexp.MustCompile(`(?m)^( *(=== |--- (PASS|SKIP): )|.*::.* (PASSED|SKIPPED)).*$`)

func (t *tally) add(trial *wire.Trial) {
	if trial.Status == wire.Error {
		t.errors++
		t.firstError = cmp.Or(t.firstError, trial.Message)
		return
	}
	t.trials++
	switch {
	case trial.Status == wire.Pass && (t.masked == nil || !t.masked.Match(trial.Output)):
	case !t.mayNotStart && (trial.Outcome == "exit 126" || trial.Outcome == "exit 127"):
		t.unstarted = trial
		t.stop.Store(true)
	case t.match.MatchString(trial.Message) || t.match.Match(announcement.ReplaceAll(trial.Output, nil)):
		t.failures++
		t.firstFailure = cmp.Or(t.firstFailure, trial)
	default:
		t.others++
	}
}

// report prints the count, unless it would mislead.
func (t *tally) report(out, errOut io.Writer) error {
	switch {
	case t.unstarted != nil:
		return errors.New("no count, because a program could not start:" + lastLines(t.unstarted))
	case t.trials == 0:
		return errors.New("no count, because every trial was an error")
	case t.firstFailure != nil && lastLines(t.firstFailure) != "":
		fmt.Fprintf(errOut, "first failure, in trial %d:%s\n", t.firstFailure.Number, lastLines(t.firstFailure))
	}
	_, err := fmt.Fprintf(out, "%d/%d\n", t.failures, t.trials)
	return err
}

// lastLines indents the end of what a trial said, without anything that a terminal would act on.
func lastLines(trial *wire.Trial) string {
	const shown = 8
	lines := strings.FieldsFunc(string(trial.Output)+"\n"+trial.Message, func(r rune) bool { return r == '\n' })
	var text strings.Builder
	for _, line := range lines[max(0, len(lines)-shown):] {
		fmt.Fprintf(&text, "\n    %.200s", strings.Map(func(r rune) rune {
			if r != '\t' && !unicode.IsGraphic(r) {
				return '?'
			}
			return r
		}, line))
	}
	return text.String()
}

// readJob reads the whole file first, so that a mistake at its end costs no trials.
func readJob(file string) ([]wire.Request, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\xef\xbb\xbf"))))
	decoder.DisallowUnknownFields()
	var requests []wire.Request
	for {
		var request wire.Request
		err := decoder.Decode(&request)
		switch {
		case errors.Is(err, io.EOF) && len(requests) == 0:
			return nil, fmt.Errorf("%s holds no request", file)
		case errors.Is(err, io.EOF):
			return requests, nil
		case err != nil:
			return nil, fmt.Errorf("%s: request %d: %w", file, len(requests)+1, err)
		case !request.Stop:
			requests = append(requests, request)
		}
	}
}
