package trial

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Job runs a file of requests. For each block it prints FAILURES/TRIALS to out, and the errors, which
// count as neither, to errOut. It must run on the first thread.
func Job(file string, out, errOut io.Writer) error {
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
		counts := map[wire.Status]int{}
		var firstError string
		ended := l.answer(order{request, new(atomic.Bool)}, func(event wire.Event) {
			switch {
			case event.Fault != nil:
				err = errors.New(event.Fault.Message)
			case event.Trial != nil:
				if counts[event.Trial.Status]++; event.Trial.Status == wire.Error && firstError == "" {
					firstError = event.Trial.Message
				}
			case event.Done != nil:
				_, err = fmt.Fprintf(out, "%d/%d\n", counts[wire.Fail], counts[wire.Fail]+counts[wire.Pass])
			}
		})
		if counts[wire.Error] > 0 {
			fmt.Fprintf(errOut, "errors, not counted: %d; the first: %s\n", counts[wire.Error], firstError)
		}
		if err := errors.Join(err, ended); err != nil {
			return err
		}
	}
	return nil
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
