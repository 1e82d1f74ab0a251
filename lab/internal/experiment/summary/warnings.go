package summary

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// heavyWork is the share of a cell's cores that other work must take to be worth a warning.
	heavyWork = 0.25
	// falseAlarms bounds how often a run of independent trials is told that its blocks disagree.
	falseAlarms = 0.01
	// coarse is how many times its resolution a median must be to go without a warning.
	coarse = 2
)

// Doubt is a warning in parts. Equal doubts of different cells differ only in Detail.
type Doubt struct {
	Seen   string
	Detail string // this cell's figures
	Advice string // the likely cause, and what to try
}

func (d Doubt) String() string {
	text := d.Seen
	if d.Detail != "" {
		text += " (" + d.Detail + ")"
	}
	return strings.TrimSpace(strings.TrimSuffix(text, ".") + ". " + d.Advice)
}

func (t *tally) lostTrials(ending store.Ending) (found []Doubt) {
	for _, cause := range t.ErrorCauses {
		found = append(found, Doubt{
			Seen:   "Trials were lost to an error of the lab: " + cause.Text,
			Detail: fmt.Sprintf("%d of %d", cause.Count, t.Trials+t.Errors),
			Advice: "They count as neither passes nor failures.",
		})
	}
	if t.Trials+t.Errors < t.Stored.Planned {
		advice := "The run ended early, so the intervals are wider. Run it again for the full count."
		switch ending {
		case store.OutOfBudget:
			advice = "The budget ran out, so the intervals are wider. Raise --budget for the full count."
		case store.FailedFast:
			advice = "The run stopped at a failure. Leave out --fail-fast to measure a rate."
		}
		found = append(found, Doubt{"Fewer trials ran than planned", fmt.Sprintf("%d of %d", t.Trials, t.Stored.Planned), advice})
	}
	return found
}

func (t *tally) unfired() (found []Doubt) {
	if t.Trials == 0 {
		return nil
	}
	if shim := t.Condition.Shim(); shim != "" && t.shimFired == 0 {
		found = append(found, Doubt{
			Seen:   fmt.Sprintf("The shim %s never fired", shim),
			Advice: "These trials ran as if without it. A shim sees only programs found through PATH: check its program and subcommand.",
		})
	}
	if inForce := t.Condition.InForce(); inForce.GOMAXPROCS() != t.Condition.GOMAXPROCS() {
		found = append(found, Doubt{
			"The varied GOMAXPROCS overruled the gomaxprocs axis", "in force was " + inForce[condition.GOMAXPROCS],
			"Set one of the two.",
		})
	}
	for i, hold := range t.Condition.Holds() {
		if t.held[i] == 0 {
			advice := "No process made that call, so these trials ran as if without it. Check its program and call, or let racelab hunt find them."
			if hold.OnStatement() {
				advice = "The statement is gone or did not run, so these trials ran as if without it. racelab hunt finds a place that does."
			}
			found = append(found, Doubt{Seen: fmt.Sprintf("The hold %s never fired", hold), Advice: advice})
		}
	}
	for i, p := range t.Condition.Pins() {
		if t.held[len(t.Condition.Holds())+i] == 0 {
			found = append(found, Doubt{
				Seen:   fmt.Sprintf("The pin %s never applied", p),
				Advice: "The test no longer leaves that to chance there, so these trials ran as if without it. racelab hunt looks everywhere else.",
			})
		}
	}
	return found
}

func (t *tally) suspectFailures() (found []Doubt) {
	of := func(count int) string { return fmt.Sprintf("%d of %d trials", count, t.Trials) }
	if t.Unstarted > 0 && t.Unstarted == t.Failures {
		found = append(found, t.unstartedDoubt())
	}
	if t.Masked > 0 {
		found = append(found, Doubt{
			"Trials passed although a test failed", of(t.Masked),
			"They count as failures. Either a rerun hid the failure, or the command drops the test runner's exit code. Turn reruns off, or pass that code on.",
		})
	}
	if t.OtherFailures > 0 {
		found = append(found, Doubt{
			"Trials failed in a way that --match does not match", of(t.OtherFailures),
			"They are not passes, and they can hide the failure that you are after. Fix them, or widen --match.",
		})
	}
	if t.Leftovers > 0 {
		advice := "Each was killed before the next trial."
		if t.passLeft {
			advice += " If the trial should have stopped them, --fail-on-leftovers counts that as a failure."
		}
		found = append(found, Doubt{"Trials left processes running", of(t.Leftovers) + "; most often " + t.LeftoverCommands[0].Text, advice})
	}
	if t.testsDropped {
		found = append(found, Doubt{
			Seen:   fmt.Sprintf("Only the first %d test names have rates of their own", maxTests),
			Advice: "The names probably change from trial to trial. Give the tests fixed names, or run fewer of them.",
		})
	}
	for _, note := range t.notes.sorted() {
		found = append(found, Doubt{Seen: note.Text, Detail: fmt.Sprintf("%d of %d trials", note.Count, t.Trials+t.Errors)})
	}
	return found
}

func (t *tally) disturbances(cells int) (found []Doubt) {
	if certain := share(t.usage.otherWork-t.usage.rounding, t.usage.capacity); certain != nil && *certain > heavyWork {
		found = append(found, Doubt{
			"Other work on the host was heavy", fmt.Sprintf("%.0f%% of the cores' time", 100**t.Observed.OtherWorkShare),
			"It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.",
		})
	}
	if cores := lo.FromPtr(t.Observed.Cores); t.Condition.Load() > 0 && float64(t.Condition.Busy(cores)) < min(float64(cores), cmp.Or(t.Condition.CPUs(), float64(cores))) {
		found = append(found, Doubt{
			"The load left cores idle", fmt.Sprintf("it kept %d of %d busy", t.Condition.Busy(cores), cores),
			"Trials could run on the others, as on an idle machine. Give --load 2x, which is two busy processes for each core, or add --cores.",
		})
	}
	if emulated, ok := lo.Find(t.Containers, func(c store.Container) bool { return c.Arch != "" }); ok {
		found = append(found, Doubt{
			Seen:   "The image is for " + emulated.Arch + ", which the engine had to emulate",
			Advice: "Emulation is slow, and unevenly so: these rates and latencies say little about a real machine. Use an image for the engine's own architecture.",
		})
	}
	if bare, ok := lo.Find(t.Containers, func(c store.Container) bool { return c.Observed.NetworkFault != "" }); ok {
		found = append(found, Doubt{
			"The engine did not allow a private network", bare.Observed.NetworkFault,
			"A test that needs an address or the host's name may fail for that. --network gives it the engine's.",
		})
	}
	if stats.BlocksDisagree(t.byBlock()) < falseAlarms/float64(cells) {
		byRate := func(a, b store.Score) int { return cmp.Compare(a.Rate(), b.Rate()) }
		found = append(found, Doubt{
			"Blocks of trials disagree more than chance allows",
			fmt.Sprintf("from %s to %s", slices.MinFunc(t.Blocks, byRate).Fraction(), slices.MaxFunc(t.Blocks, byRate).Fraction()),
			"The host changed during the run, or a trial leaves state for the next, so the interval is too narrow. Try a quiet machine, or --fresh-copy.",
		})
	}
	return found
}

func (t *tally) coarseLatencies() (found []Doubt) {
	for _, name := range slices.Sorted(maps.Keys(t.Latency)) {
		latency := t.Latency[name]
		if latency.MedianMS != nil && latency.ResolutionMS != nil && *latency.MedianMS < coarse**latency.ResolutionMS {
			found = append(found, Doubt{
				fmt.Sprintf("The latency %s is near its resolution", name),
				fmt.Sprintf("median %.3g ms, a look every %.3g ms", *latency.MedianMS, *latency.ResolutionMS),
				"The wait was over within a look or two, so read it as an upper bound. A quicker probe or a shorter every resolves more.",
			})
		}
	}
	return found
}

func runWarnings(run *store.Run) []string {
	warnings := append([]string{}, run.Warnings...)
	switch ending := run.Manifest.Ending; {
	case ending == store.Interrupted:
		warnings = append(warnings, "The run was interrupted. These are the trials that had ended by then.")
	case ending == "" && run.Live():
		warnings = append(warnings, "The run is still going. These are its trials so far; report it again when it has ended.")
	case ending == "":
		warnings = append(warnings, "The run has no ending, so racelab was killed, its machine went down or the disk was full. These are the trials that it had stored.")
	}
	for _, fault := range run.Manifest.Faults {
		warnings = append(warnings, "The lab could not do its job: "+fault)
	}
	if missing := run.Manifest.Shards.Missing(); len(missing) > 0 {
		names := lo.Map(missing, func(part, _ int) string { return strconv.Itoa(part) })
		warnings = append(warnings, fmt.Sprintf("Of %d shards, these are missing: %s. Their cells are not in this report; run them and join all with racelab merge.",
			run.Manifest.Shards.Of, strings.Join(names, ", ")))
	}
	return warnings
}
