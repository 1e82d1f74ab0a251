package history

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// DigestFile has what a history needs of a sweep, so that a year of nights is read without their trials.
// It can always be made again from the run.
const DigestFile = "digest.json"

// Judge gives a stored run its verdict.
type Judge func(dir string) (*verdict.Result, error)

// Verdict is what a gate made of a night, or of one measure of a cell.
type Verdict string

// The verdicts.
const (
	Green        Verdict = "green"
	Red          Verdict = "red"
	Inconclusive Verdict = "inconclusive"
	Incomplete   Verdict = "incomplete"
)

// Marks say that a cell kept a night from being green: by its failures or its evidence, or by a latency.
type Marks struct {
	OfRate    Verdict `json:"rate_verdict,omitempty"`
	OfLatency Verdict `json:"latency_verdict,omitempty"`
}

// Gated is the answer of a method that gates.
type Gated interface {
	Marks(*verdict.Result) map[string]Marks // by cell
}

type digest struct {
	Format int `json:"format"`
	// TrialBytes and Ending tell a run that has gone on since.
	TrialBytes int64        `json:"trial_bytes"`
	Ending     store.Ending `json:"ending"`
	Verdict    Verdict      `json:"verdict,omitempty"`
	Finding    string       `json:"finding,omitempty"`
	Cells      []digestCell `json:"cells"`
}

type digestCell struct {
	ID         string   `json:"id"`
	Subject    string   `json:"subject"`
	Host       int      `json:"host,omitempty"`
	Command    []string `json:"command,omitempty"`
	Definition string   `json:"definition"`
	summary.Counts
	Marks
	Latency map[string]summary.Latency `json:"latency"`
	// Ran has each test's trials, and Failed the figures of those that failed.
	Ran    map[string]int            `json:"tests_ran,omitempty"`
	Failed map[string]summary.Counts `json:"tests_failed,omitempty"`
}

// SaveDigest adds its digest to a run that has ended.
func SaveDigest(dir string, judge Judge) error {
	d, err := makeDigest(dir, judge)
	if err != nil {
		return err
	}
	return store.WriteFile(filepath.Join(dir, DigestFile), d)
}

func hasDigest(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, DigestFile))
	return err == nil
}

func trialBytes(dir string) int64 {
	info, err := os.Stat(filepath.Join(dir, store.TrialsFile))
	if err != nil {
		return 0
	}
	return info.Size()
}

// digestOf takes the stored digest, unless it is missing, damaged or out of date.
func digestOf(run *store.Run, judge Judge) (*digest, error) {
	var d digest
	hasRate := func(c digestCell) bool { return c.Rate != nil && c.RateLow != nil && c.RateHigh != nil }
	if run.ReadFile(DigestFile, &d) == nil && d.TrialBytes == trialBytes(run.Dir) && d.Ending == run.Manifest.Ending && lo.EveryBy(d.Cells, hasRate) {
		return &d, nil
	}
	return makeDigest(run.Dir, judge)
}

var verdicts = map[int]Verdict{verdict.ExitOK: Green, verdict.ExitBroken: Red, verdict.ExitInconclusive: Inconclusive}

func makeDigest(dir string, judge Judge) (*digest, error) {
	d := &digest{Format: store.Format, TrialBytes: trialBytes(dir)}
	result, err := judge(dir)
	if err != nil {
		return nil, err
	}
	run := result.Stored
	d.Ending = run.Manifest.Ending
	var marks map[string]Marks
	if gate, gates := result.Answer.(Gated); gates {
		marks, d.Verdict = gate.Marks(result), lo.ValueOr(verdicts, result.Exit, Incomplete)
		d.Finding = privacy.Unhidden(run).Hide(result.Answer.Page(result).Finding)
	}
	scenarios, definitions := map[string]*scenario.Scenario{}, map[[2]string]string{}
	for _, cell := range slices.DeleteFunc(result.Cells, func(c summary.Cell) bool { return c.Trials == 0 }) {
		subject, found := run.Subject(cell.Stored.Subject)
		if !found {
			continue
		}
		if scenarios[subject.ID] == nil {
			if scenarios[subject.ID], err = scenario.Parse(subject.Name+".yaml", []byte(subject.Written)); err != nil {
				return nil, err
			}
		}
		written, arm := scenarios[subject.ID], [2]string{subject.ID, cell.Stored.StepsFrom}
		if definitions[arm] == "" {
			definitions[arm] = Definition(written, cell.Stored.StepsFrom)
		}
		kept := figuresOf(cell)
		kept.Command, kept.Definition, kept.Marks = bareCommand(written), definitions[arm], marks[cell.ID]
		d.Cells = append(d.Cells, kept)
	}
	return d, nil
}

func figuresOf(cell summary.Cell) digestCell {
	kept := digestCell{
		ID: cell.ID, Subject: cell.Stored.Subject, Host: cell.Stored.Host, Counts: cell.Counts, Latency: cell.Latency,
		Ran: map[string]int{}, Failed: map[string]summary.Counts{},
	}
	// A year of nights must fit in memory.
	for name, latency := range cell.Latency {
		latency.Sorted = nil
		kept.Latency[name] = latency
	}
	for _, test := range cell.Tests {
		kept.Ran[test.Name] = test.Trials
		if test.Failures > 0 {
			kept.Failed[test.Name] = test.Counts
		}
	}
	return kept
}
