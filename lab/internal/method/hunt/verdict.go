package hunt

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// Answer is a stored hunt, as a report takes it.
type Answer struct {
	Hunt *store.Hunt `json:"hunt"`
}

// Of is a judged run's hunt, or nil for a run of another method.
func Of(r *verdict.Result) *store.Hunt {
	answer, _ := r.Answer.(Answer)
	return answer.Hunt
}

// Judge reads what a hunt found.
func Judge(r *verdict.Result) (verdict.Answer, int, error) {
	hunt, err := r.Stored.Hunt()
	if errors.Is(err, fs.ErrNotExist) {
		hunt, err = &store.Hunt{Format: store.Format, Findings: []store.Finding{}}, nil
	}
	if err != nil {
		return nil, 0, err
	}
	for i, finding := range hunt.Findings {
		hunt.Findings[i].Recipe = filepath.Join(r.Run, finding.Recipe)
	}
	for i, timeout := range hunt.Timeouts {
		hunt.Timeouts[i].Recipe = filepath.Join(r.Run, timeout.Recipe)
	}
	return Answer{hunt}, exitOf(hunt, r.Stored.Manifest.Ending), nil
}

func exitOf(hunt *store.Hunt, ending store.Ending) int {
	switch {
	case len(hunt.Unprovoked) > 0, slices.ContainsFunc(hunt.Findings, func(f store.Finding) bool { return f.Confirmed }):
		return verdict.ExitBroken
	case len(hunt.Findings) > 0, len(hunt.WatchingBreaks) > 0, hunt.Plain.Trials == 0:
		return verdict.ExitInconclusive
	case ending == "": // still running, or killed
		return verdict.ExitInconclusive
	}
	return verdict.ExitHeld
}
