package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

// Baseline is an accepted run in one file: its figures, and how to build what it measured.
type Baseline struct {
	Format   int             `json:"format"`
	Run      string          `json:"run"` // its directory's name
	Started  time.Time       `json:"started"`
	Version  string          `json:"racelab"`
	Hosts    []store.Host    `json:"hosts"`    // without their names
	Subjects []store.Subject `json:"subjects"` // without private values or the host's paths
	Cells    []BaselineCell  `json:"cells"`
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
	Tests      BaselineTests              `json:"tests,omitzero"`
	// These are nil in a baseline of an older racelab.
	Evidence *BaselineEvidence `json:"evidence,omitempty"`
	Kinds    *BaselineFailures `json:"failure_kinds,omitempty"`
}

// BaselineTests are a cell's figures by test. Ran is 0 where tests were not told apart.
type BaselineTests struct {
	Ran int `json:"ran"`
	// Failures counts the trials in which each test failed. A test that is not listed never did.
	Failures map[string]int `json:"failures,omitempty"`
}

// mostTests is far more than a summary keeps apart.
const mostTests = 1_000_000

// BaselineLatency is enough of a latency to screen against.
type BaselineLatency struct {
	N         int       `json:"n"`
	Quantiles Quantiles `json:"quantiles_ms"`
	// Tail has one value, the p95. It is empty where there were too few, and in a baseline of an older racelab.
	Tail Quantiles `json:"p95_ms,omitempty"`
}

// Quantiles are evenly spaced values of a latency. They are stored as one line of text, which keeps
// a baseline's diff readable and has room for +Inf, a wait that timed out.
type Quantiles []float64

// MarshalText keeps four digits of each.
func (q Quantiles) MarshalText() ([]byte, error) {
	words := lo.Map(q, func(value float64, _ int) string { return strconv.FormatFloat(value, 'g', 4, 64) })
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

// ReadBaseline reads and checks a baseline. It gives nil when there is no such file.
func ReadBaseline(path string) (*Baseline, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var baseline Baseline
	if err := store.ReadFile(path, &baseline); err != nil {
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
		case cell.Tests.Ran < len(cell.Tests.Failures) || cell.Tests.Ran > mostTests || lo.SomeBy(lo.Values(cell.Tests.Failures), func(n int) bool { return n < 0 || n > cell.Trials }):
			return nil, fault.Inputf("%s is damaged: the figures of the tests of %s do not fit its %d trials", path, cell.ID, cell.Trials)
		case !cell.evidence().Tests.fit(cell.Trials) || !cell.evidence().Latencies.fit(cell.Trials) || !cell.fitsKinds():
			return nil, fault.Inputf("%s is damaged: the evidence or the failures of %s do not fit its %d trials", path, cell.ID, cell.Trials)
		case !known || cell.Host < 0 || cell.Host >= len(baseline.Hosts):
			return nil, fault.Inputf("%s is damaged: %s names a subject or a host that the file does not list", path, cell.ID)
		}
		seen[cell.ID] = true
	}
	return &baseline, nil
}

func (c BaselineCell) fitsKinds() bool {
	kinds := lo.FromPtr(c.Kinds)
	counts := append(lo.Values(kinds.Rare), c.evidence().Other)
	for _, known := range kinds.Known {
		counts = append(counts, known.Trials)
	}
	return slices.Min(counts) >= 0 && c.evidence().Other <= c.Trials && len(kinds.Known) <= mostKnown
}

// Subject finds a subject by its id.
func (b *Baseline) Subject(id string) (store.Subject, bool) {
	return lo.Find(b.Subjects, func(s store.Subject) bool { return s.ID == id })
}

// ByID indexes the cells. A nil baseline has none.
func (b *Baseline) ByID() map[string]BaselineCell {
	return lo.KeyBy(lo.FromPtr(b).Cells, func(cell BaselineCell) string { return cell.ID })
}

// sample is the cell's figures as the gate takes them.
func (c BaselineCell) sample() gate.Sample {
	quantiles := lo.MapValues(c.Latency, func(l BaselineLatency, _ string) []float64 { return l.Quantiles })
	sample := gate.Sample{Trials: c.Trials, Failures: c.Failures, Latency: quantiles, Tails: c.tails()}
	if c.knowsTests() {
		sample.Failed = lo.CoalesceMapOrEmpty(c.Tests.Failures)
	}
	return sample
}

// tails has the p95 of each latency that had enough values.
func (c BaselineCell) tails() map[string]float64 {
	tails := map[string]float64{}
	for name, latency := range c.Latency {
		if len(latency.Tail) > 0 {
			tails[name] = latency.Tail[0]
		} else if latency.N >= gate.TailValues {
			tails[name] = gate.TailOfThinned(latency.Quantiles)
		}
	}
	return tails
}

// knowsTests tells whether the cell has each test's failures. In a cell that never failed, no test did.
func (c BaselineCell) knowsTests() bool { return c.Tests.Ran > 0 || c.Failures == 0 }

// tooSmall says which of the cell's figures is too rough to screen a night of so many trials against, or gives "".
func (c BaselineCell) tooSmall(planned int) string {
	if gate.FewTrials(c.Trials, planned) {
		return fmt.Sprintf("%s, against %d planned", page.Quantity(c.Trials, "trial"), planned)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Latency)) {
		if n := c.Latency[name].N; n < gate.FewestValues {
			return fmt.Sprintf("the median %s has %s, and the screen needs %d", name, page.Quantity(n, "value"), gate.FewestValues)
		}
	}
	return ""
}

// measures counts what the gate watches in the cell.
func (c BaselineCell) measures(rule gate.Rule) int {
	count := 1 + len(c.Latency) + c.Tests.Ran
	if rule > gate.ThirdRule {
		count += len(c.tails())
	}
	return count
}
