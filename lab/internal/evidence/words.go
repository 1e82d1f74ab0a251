package evidence

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/cpu"
	"github.com/racelab/racelab/lab/internal/vary/place"
	"github.com/racelab/racelab/lab/internal/vary/statements"
)

// conditionWords says what a job runs under, for a reader who does not know racelab. Plain values go unsaid.
func (j job) conditionWords() (phrases []string) {
	under := j.cell.Condition
	for _, axis := range under.Axes() {
		value := under[axis]
		if key, isVariable := axis.Key(); isVariable {
			phrases = append(phrases, "with "+key+"="+value)
			continue
		}
		switch {
		case axis == condition.Tmux && under.Tmux() != "":
			phrases = append(phrases, j.tmuxWords())
		case axis == condition.Tmux || value == condition.Plain(axis):
		case axis == condition.Image:
			phrases = append(phrases, "in the image "+value)
		case axis == condition.Shim && j.setup.Shim != nil:
			phrases = append(phrases, shimWords(*j.setup.Shim))
		case axis == condition.Hold:
			phrases = append(phrases, lo.Map(under.Holds(), func(hold wire.Hold, _ int) string { return holdWords(hold) })...)
		case axis == condition.Pin:
			phrases = append(phrases, lo.Map(under.Pins(), func(p wire.Pin, _ int) string { return pinWords(p) })...)
		case axis == condition.Test:
			phrases = append(phrases, "running only "+strings.Join(under.Tests(), " and "))
		case lo.Contains([]condition.Axis{condition.CPUs, condition.Cores, condition.GOMAXPROCS, condition.Load}, axis):
			phrases = append(phrases, cpu.Limit{Axis: axis, Value: value}.Words())
		default:
			phrases = append(phrases, fmt.Sprintf("with %s=%s", axis, value))
		}
	}
	return phrases
}

func (j job) tmuxWords() string {
	asked := j.cell.Condition.Tmux()
	version := cmp.Or(lo.FromPtr(j.Observed.Tmux), "tmux "+asked)
	if asked == condition.SystemTmux {
		return version + ", from the distribution's package"
	}
	return version + ", built from source"
}

func lengthWords(length time.Duration) string { return page.Millis(wire.Milliseconds(length)) }

func shimWords(shim wire.Shim) string {
	call := strings.TrimSpace(shim.Program + " " + shim.Subcommand)
	if shim.Late > 0 {
		return fmt.Sprintf("%s returns at once, and takes effect %s late", call, lengthWords(shim.Late))
	}
	return fmt.Sprintf("%s waits %s before it runs", call, lengthWords(shim.Slow))
}

func holdWords(hold wire.Hold) string {
	words := statements.Words(hold.At)
	if hold.OnCall() {
		words = strings.TrimSpace(cmp.Or(hold.Program, "any program")+" "+hold.Args) + " is held " + lengthWords(hold.For) + " before " + hold.Call
		if hold.On != "" {
			words += " on " + hold.On
		}
	}
	return place.Delay{Place: &place.Place{Hold: hold, Words: words, Repeats: hold.First != 0 || hold.Last != 0}, For: hold.For}.Words()
}

// pinPhrases have a * where a pin's value goes.
var pinPhrases = map[pin.Kind]string{
	pin.MapOrder: "maps are iterated in the order of seed *",
	pin.HashSeed: "Python's hash seed is *",
	pin.Random:   "random numbers come from seed *",
	pin.Clock:    "the clock reads *",
	pin.Zone:     "the time zone is *",
	pin.Order:    "the tests run in the order *",
	pin.Collect:  "the garbage collector is made to run",
	pin.Port:     "another process takes the port that was found free",
	pin.DataRace: "the race detector is on",
	pin.Count:    "go test has -count=*",
	pin.Shuffle:  "go test has -shuffle=*",
	pin.GOGC:     "GOGC is *",
}

func pinWords(p wire.Pin) string {
	phrase, known := pinPhrases[p.Kind]
	if !known {
		return "with the pin " + p.String()
	}
	if phrase = strings.Replace(phrase, "*", p.Value, 1); p.At.File != "" {
		phrase += ", at " + statements.Words(p.At)
	}
	return phrase
}

// isForced reports whether a job has a condition that takes more than a few words, and that a shell cannot make.
func (j job) isForced() bool {
	under := j.cell.Condition
	return under.Shim() != "" || len(under.Holds())+len(under.Pins()) > 0
}

// armName is short enough for a sentence. It is empty for a bare command that ran on one revision.
func (b *bundle) armName(j job) string {
	switch kind := b.result.Stored.Manifest.Kind; {
	case kind == store.KindSweep && j.Stored.Stage == sweep.StageBaseline:
		return "the baseline"
	case kind == store.KindSweep && j.Stored.Stage == sweep.StageConfirm:
		return "tonight's build"
	case kind == store.KindBisect:
		return commitWords(j.cell.Subject.Stored)
	case kind == store.KindCompare && j.Arm == compare.UnbrokenArm:
		return "the head"
	case kind == store.KindCompare && strings.HasPrefix(j.Arm, compare.BreakPrefix):
		return "the head with " + strings.TrimPrefix(j.Arm, compare.BreakPrefix)
	case kind == store.KindCompare:
		return "the " + j.Arm
	case j.Arm == scenario.ForCommand(nil).Arms[0].Name:
		return ""
	}
	return strconv.Quote(j.Arm)
}

// armWords adds to the name what sets it apart: its commit, or what it does.
func (b *bundle) armWords(j job) string {
	name := b.armName(j)
	switch commit := commitWords(j.cell.Subject.Stored); {
	case j.Stored.StepsFrom == j.Arm && j.Stored.Stage == "" && j.cell.About != "":
		return name + ": " + j.cell.About
	case commit != "" && name != commit && (j.Stored.StepsFrom != j.Arm || j.Stored.Stage != "" && name != ""):
		return name + " (" + commit + ")"
	}
	return name
}

func commitWords(subject store.Subject) string {
	switch revision := subject.Revision; {
	case revision == nil:
		return ""
	case revision.Dirty:
		return "commit " + paired.Short(revision.Commit) + " with changes"
	}
	return "commit " + paired.Short(subject.Revision.Commit)
}
