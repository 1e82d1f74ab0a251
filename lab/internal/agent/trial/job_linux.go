package trial

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Job runs a file of requests; a count above zero replaces each block's own. For each block it prints
// FAILURES/TRIALS to out, with the median of a latency if one is named, and all else to errOut. It must run on the first thread.
// It needs /work, /trial and /racelab to be writable, and kills only its own descendants.
func Job(file string, count int, latency string, out, errOut io.Writer) error {
	requests, err := readJob(file)
	if err != nil {
		return err
	}
	l, err := newLab()
	if err != nil {
		return err
	}
	l.catchSignals(true)
	defer l.killDescendants()
	for _, request := range requests {
		t := &tally{block: request.Block, latency: latency, times: times{}}
		if t.block != nil {
			t.block.Count = cmp.Or(count, t.block.Count)
		}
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
			fmt.Fprintf(errOut, "other failures, which do not match %s: %d\n", t.block.Match, t.others)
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
	block                            *wire.Block
	stop                             atomic.Bool
	trials, failures, others, errors int
	unheld                           int // trials in which some hold did not fire
	firstError, latency              string
	times                            times
	firstFailure, unstarted          *wire.Trial
}

func (t *tally) add(trial *wire.Trial) {
	if trial.Status == wire.Error {
		t.errors++
		t.firstError = cmp.Or(t.firstError, trial.Message)
		return
	}
	t.trials++
	t.times.add(trial)
	if slices.Contains(trial.Held, 0) {
		t.unheld++
	}
	switch {
	case trial.Status == wire.Pass:
	case !t.block.MayNotStart && (trial.Outcome == "exit 126" || trial.Outcome == "exit 127"):
		t.unstarted = trial
		t.stop.Store(true)
	case trial.Status == wire.Fail:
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
		return errors.New("no count, because a program could not start:" + excerpt(t.unstarted))
	case t.trials == 0:
		return errors.New("no count, because every trial was an error")
	case t.firstFailure != nil && excerpt(t.firstFailure) != "":
		fmt.Fprintf(errOut, "first failure, in trial %d:%s\n", t.firstFailure.Number, excerpt(t.firstFailure))
	}
	if t.unheld > 0 {
		fmt.Fprintf(errOut, "a hold did not fire in %d of %d trials\n", t.unheld, t.trials)
	}
	line := fmt.Sprintf("%d/%d", t.failures, t.trials)
	if t.latency != "" {
		line += ", " + t.times.median(t.latency)
	}
	for _, name := range t.times.named() {
		if name != t.latency {
			fmt.Fprintln(errOut, t.times.median(name))
		}
	}
	_, err := fmt.Fprintln(out, line)
	return err
}

// excerpt indents the telling part of a failure.
func excerpt(trial *wire.Trial) string {
	var text strings.Builder
	for _, line := range cause.Excerpt(trial.FailureText + "\n" + trial.Message) {
		fmt.Fprintf(&text, "\n    %.200s", line)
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
			return nil, fmt.Errorf("%s contains no request", file)
		case errors.Is(err, io.EOF):
			return requests, nil
		case err != nil:
			return nil, fmt.Errorf("%s: request %d: %w", file, len(requests)+1, err)
		case !request.Stop:
			requests = append(requests, request)
		}
	}
}
