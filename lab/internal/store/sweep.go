package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
)

// The files that a sweep adds to its run.
const (
	SweepFile    = "sweep.json"
	BaselineFile = "baseline.json" // a copy of the baseline that it was held against
	AcceptedFile = "accepted.json" // the run was made a baseline, so it is never pruned
)

// The stages of a confirmation.
const (
	StageConfirm  = "confirm"  // tonight's build
	StageBaseline = "baseline" // the baseline's own build, beside it
)

// Sweep is what a sweep set out to do.
type Sweep struct {
	Format   int     `json:"format"`
	Name     string  `json:"name"`
	File     string  `json:"file"`               // as given
	Baseline string  `json:"baseline,omitempty"` // as given; it need not exist yet
	Plan     string  `json:"plan"`               // a hash of the whole sweep's cells and its baseline
	BudgetMS float64 `json:"budget_ms,omitempty"`
	Band     Band    `json:"band"`
	// Cells are this run's part of the plan, with those that could not be built.
	Cells []SweepCell `json:"cells"`
	// Missing are the baseline's cells that the whole plan lacks.
	Missing []string `json:"missing,omitempty"`
}

// Band is how far a cell may be from the baseline's figures when the baseline's build cannot be run.
type Band struct {
	Rate   float64 `json:"rate"`   // added to the bound of the stored rate's interval
	Median float64 `json:"median"` // a factor
}

// SweepCell is a cell of a sweep's plan.
type SweepCell struct {
	ID         string `json:"id"`
	Planned    int    `json:"planned"`
	Definition string `json:"definition"` // a hash of what its trials do
	// Rebuilt is set once the cell needs confirming.
	Rebuilt Rebuilt `json:"rebuilt,omitzero"`
}

// Rebuilt says how the baseline's own build was had again.
type Rebuilt struct {
	From Origin `json:"from"`
	Why  string `json:"why,omitempty"` // it could not be
}

// Origin is where the baseline's own build came from.
type Origin string

// The origins.
const (
	FromStore   Origin = "store"
	FromGit     Origin = "git"
	FromFiles   Origin = "files" // tonight's are the same
	FromNowhere Origin = "band"
)

// Baseline is an accepted run in one file: its figures, and how to build what it measured.
type Baseline struct {
	Format   int            `json:"format"`
	Run      string         `json:"run"` // its directory's name
	Started  time.Time      `json:"started"`
	Version  string         `json:"racelab"`
	Hosts    []Host         `json:"hosts"`    // without their names
	Subjects []Subject      `json:"subjects"` // without private values or the host's paths
	Cells    []BaselineCell `json:"cells"`
}

// BaselineCell is one cell's accepted figures.
type BaselineCell struct {
	ID         string                     `json:"id"`
	Subject    string                     `json:"subject"`
	Arm        string                     `json:"arm"`
	Condition  condition.Condition        `json:"condition"`
	Definition string                     `json:"definition"`
	Host       int                        `json:"host,omitempty"`
	Image      string                     `json:"image"` // named by its recipe, with every pin
	ImageID    string                     `json:"image_id"`
	Tmux       string                     `json:"tmux,omitempty"`
	Trials     int                        `json:"trials"`
	Failures   int                        `json:"failures"`
	Latency    map[string]BaselineLatency `json:"latency"`
}

// BaselineLatency is enough of a latency to screen against.
type BaselineLatency struct {
	N         int       `json:"n"`
	Quantiles Quantiles `json:"quantiles_ms"`
}

// Quantiles are evenly spaced values of a latency. They are stored as one line of text, which keeps
// a baseline's diff readable and has room for +Inf, a wait that timed out.
type Quantiles []float64

// MarshalText keeps four digits of each.
func (q Quantiles) MarshalText() ([]byte, error) {
	words := make([]string, len(q))
	for i, value := range q {
		words[i] = strconv.FormatFloat(value, 'g', 4, 64)
	}
	return []byte(strings.Join(words, " ")), nil
}

// UnmarshalText reads what MarshalText wrote.
func (q *Quantiles) UnmarshalText(text []byte) error {
	*q = nil
	for word := range strings.FieldsSeq(string(text)) {
		value, err := strconv.ParseFloat(word, 64)
		if err != nil || !(value >= 0) {
			return fault.Inputf("%q is not a time in milliseconds", word)
		}
		*q = append(*q, value)
	}
	return nil
}

// Accepted marks a run that was made a baseline.
type Accepted struct {
	Format int       `json:"format"`
	At     time.Time `json:"at"`
}

// ReadBaseline reads and checks a baseline. It gives nil when there is no such file.
func ReadBaseline(path string) (*Baseline, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var baseline Baseline
	if err := ReadFile(path, &baseline); err != nil {
		return nil, err
	}
	if baseline.Run == "" || len(baseline.Cells) == 0 {
		return nil, fault.Inputf("%s is not a baseline; `racelab accept` writes one", path)
	}
	seen := map[string]bool{}
	for _, cell := range baseline.Cells {
		_, known := baseline.Subject(cell.Subject)
		switch {
		case seen[cell.ID]:
			return nil, fault.Inputf("%s is damaged: it lists %s twice", path, cell.ID)
		case cell.Trials < 1 || cell.Failures < 0 || cell.Failures > cell.Trials:
			return nil, fault.Inputf("%s is damaged: %s has %d failures in %d trials", path, cell.ID, cell.Failures, cell.Trials)
		case !known || cell.Host < 0 || cell.Host >= len(baseline.Hosts):
			return nil, fault.Inputf("%s is damaged: %s names a subject or a host that the file does not list", path, cell.ID)
		}
		seen[cell.ID] = true
	}
	return &baseline, nil
}

// Subject finds a subject by its id.
func (b *Baseline) Subject(id string) (Subject, bool) {
	for _, subject := range b.Subjects {
		if subject.ID == id {
			return subject, true
		}
	}
	return Subject{}, false
}

// ByID indexes the cells. A nil baseline has none.
func (b *Baseline) ByID() map[string]BaselineCell {
	cells := map[string]BaselineCell{}
	if b != nil {
		for _, cell := range b.Cells {
			cells[cell.ID] = cell
		}
	}
	return cells
}

// Sweep reads a sweep's plan, and its baseline, which is nil on the first night.
func (r *Run) Sweep() (*Sweep, *Baseline, error) {
	var sweep Sweep
	if err := ReadFile(filepath.Join(r.Dir, SweepFile), &sweep); err != nil {
		return nil, nil, err
	}
	baseline, err := ReadBaseline(filepath.Join(r.Dir, BaselineFile))
	return &sweep, baseline, err
}

// Objects lists the hashes of what the subject keeps in the store.
func (s Subject) Objects() []string {
	var hashes []string
	for _, hash := range []string{s.Files, s.Programs} {
		if hash != "" {
			hashes = append(hashes, hash)
		}
	}
	for _, hash := range s.TmuxSources {
		hashes = append(hashes, hash)
	}
	return hashes
}
