package run

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Agreement compares a repeated run with the stored one.
type Agreement struct {
	Of string `json:"of"`
	// Agrees is nil where no cell differs, and some cell's is nil.
	Agrees *bool           `json:"agrees"`
	Cells  []CellAgreement `json:"cells"`
	// OtherHost is the stored run's, where it is of another kind than this one.
	OtherHost *store.Host `json:"other_host,omitempty"`
}

// CellAgreement is one cell, then and now.
type CellAgreement struct {
	ID     string         `json:"id"`
	Stored summary.Counts `json:"stored"`
	Now    summary.Counts `json:"now"`
	// Agrees is nil without new trials, where too few leave rates that are far apart within chance, and with Unlike.
	Agrees *bool `json:"agrees"`
	// Unlike says that the new trials lack evidence, or that none of their failures is one of the stored run's.
	Unlike bool `json:"unlike,omitempty"`
}

// StoredRepeat adds to the earlier counts what they were counts of, by cell.
type StoredRepeat struct {
	store.Repeat
	Shown map[string]shown `json:"shown,omitempty"`
}

// Reword passes what came from trials through text, and each cell's id through cell.
func (r *StoredRepeat) Reword(text, cell func(string) string) {
	for i := range r.Cells {
		r.Cells[i].ID = cell(r.Cells[i].ID)
	}
	reworded := map[string]shown{}
	for id, s := range r.Shown {
		s.Question.Reword(text)
		for i, f := range s.Failures {
			s.Failures[i] = f.Rewritten(text)
		}
		reworded[cell(id)] = s
	}
	r.Shown = reworded
}

type shown struct {
	Question verdict.Question `json:"question"`
	// Failures are those that were seen more than once, so that a repeat should have them.
	Failures []failure.Failure `json:"failures,omitempty"`
}

func shownBy(cell summary.Cell) shown {
	s := shown{Question: verdict.AsBefore(&cell.Evidence)}
	for _, signature := range cell.Signatures {
		if signature.Count > 1 && signature.Failure != nil {
			s.Failures = append(s.Failures, *signature.Failure)
		}
	}
	return s
}

func (s shown) failsOtherwise(now summary.Cell) bool {
	return len(s.Failures) > 0 && now.Failures > 1 && !slices.ContainsFunc(now.Signatures, func(signature summary.Signature) bool {
		return signature.Failure == nil || slices.ContainsFunc(s.Failures, func(f failure.Failure) bool { return failure.MayBeSame(f, *signature.Failure) })
	})
}

// readRepeat is nil for a run that repeats none.
func readRepeat(run *store.Run) (*StoredRepeat, error) {
	var stored StoredRepeat
	if err := run.ReadFile(store.RepeatFile, &stored); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &stored, nil
}

// question adds to a cell's own what ran in the stored run.
func (r *StoredRepeat) question(cell summary.Cell) verdict.Question {
	own := verdict.OwnQuestion(cell)
	if r == nil {
		return own
	}
	q := r.Shown[cell.ID].Question
	q.Named, q.OthersCounted = own.Named, own.OthersCounted
	if cell.Evidence.Passes() > 0 { // and so reached every step
		q.Latencies = nil
	}
	return q
}

// farApart is a gap between two rates that nobody would call agreement.
const farApart = 0.5

// judgeRepeat uses Fisher's test with Holm's correction, so a true repeat is said to differ at most one time in 20.
func judgeRepeat(result *verdict.Result, stored *StoredRepeat) *Agreement {
	if stored == nil {
		return nil
	}
	now := lo.KeyBy(result.Cells, func(c summary.Cell) string { return c.ID })
	agreement := &Agreement{Of: stored.Of}
	here := lo.FirstOrEmpty(result.Origin.Hosts)
	if there, found := lo.Find(stored.Hosts, func(h store.Host) bool { return h.CPUs != here.CPUs || h.Arch != here.Arch || h.Kernel != here.Kernel }); found {
		there.Name, agreement.OtherHost = "", &there
	}
	var p []float64
	for _, cell := range stored.Cells {
		then, again := summary.Count(cell.Failures, cell.Trials, false), now[cell.ID]
		unlike := stored.Shown[cell.ID].failsOtherwise(again) || slices.ContainsFunc(result.Gaps, func(gap verdict.Gap) bool { return gap.Cell == cell.ID })
		agreement.Cells = append(agreement.Cells, CellAgreement{ID: cell.ID, Stored: then, Now: again.Counts, Unlike: unlike})
		// Trials that share a block are worth less, in the stored run as in the new.
		a, b := independent(then, again.Dispersion()), independent(again.Counts, again.Dispersion())
		p = append(p, stats.Fisher(a.Failures, a.Trials, b.Failures, b.Trials))
	}
	differs, unknown := false, false
	for i, adjusted := range stats.Holm(p) {
		switch cell := &agreement.Cells[i]; {
		case cell.Unlike:
			unknown = true
		case adjusted <= 0.05:
			cell.Agrees, differs = new(false), true
		case cell.Now.Rate == nil || cell.Stored.Rate == nil || math.Abs(*cell.Now.Rate-*cell.Stored.Rate) > farApart:
			unknown = true
		default:
			cell.Agrees = new(true)
		}
	}
	if differs || !unknown {
		agreement.Agrees = new(!differs)
	}
	return agreement
}
