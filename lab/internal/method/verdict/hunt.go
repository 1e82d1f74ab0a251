package verdict

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/store"
)

func judgeHunt(r *Result) (int, error) {
	hunt, err := r.Stored.Hunt()
	if errors.Is(err, fs.ErrNotExist) {
		r.Hunt = &store.Hunt{Format: store.Format, Findings: []store.Finding{}}
		return ExitInconclusive, nil
	} else if err != nil {
		return ExitInconclusive, err
	}
	r.Hunt = hunt
	for i, finding := range hunt.Findings {
		hunt.Findings[i].Recipe = filepath.Join(r.Run, finding.Recipe)
	}
	for i, timeout := range hunt.Timeouts {
		hunt.Timeouts[i].Recipe = filepath.Join(r.Run, timeout.Recipe)
	}
	switch {
	case len(hunt.Unprovoked) > 0, slices.ContainsFunc(hunt.Findings, func(f store.Finding) bool { return f.Confirmed }):
		return ExitBroken, nil
	case len(hunt.Findings) > 0, len(hunt.WatchingBreaks) > 0, hunt.Plain.Trials == 0:
		return ExitInconclusive, nil
	case r.Stored.Manifest.Ending == "": // still running, or killed
		return ExitInconclusive, nil
	}
	return ExitHeld, nil
}
