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
	Hunt *Hunt `json:"hunt"`
}

// Of is a judged run's hunt, or nil for a run of another method.
func Of(r *verdict.Result) *Hunt {
	if answer, is := r.Answer.(interface{ found() *Hunt }); is {
		return answer.found()
	}
	return nil
}

// found is also had by an answer that embeds this one.
func (a Answer) found() *Hunt { return a.Hunt }

// Judge reads what a hunt found.
func Judge(r *verdict.Result) (verdict.Answer, int, error) {
	hunt := &Hunt{Format: store.Format, Findings: []Finding{}}
	// A hunt that stopped before it had any answer has no file.
	if err := r.Stored.ReadFile(File, hunt); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	for _, name := range hunt.Files() {
		*name = filepath.Join(r.Run, *name)
	}
	r.Require("", hunt.Gaps...)
	return Answer{hunt}, exitOf(hunt, r.Stored.Manifest.Ending), nil
}

func exitOf(hunt *Hunt, ending store.Ending) int {
	switch {
	case len(hunt.Unprovoked) > 0, slices.ContainsFunc(hunt.Findings, func(f Finding) bool { return f.Confirmed }):
		return verdict.ExitBroken
	case len(hunt.Findings) > 0, hunt.Unsettled() != "", hunt.Plain.Trials == 0, hunt.triedNoHold():
		return verdict.ExitInconclusive
	case ending == "": // still running, or killed
		return verdict.ExitInconclusive
	}
	return verdict.ExitOK
}

func (h *Hunt) triedNoHold() bool {
	return h.Coverage.OutOfBudget && h.Coverage.PlacesTried == 0 && h.Coverage.NoHolds == ""
}
