package suite

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/suite/cilog"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/testkind"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

var ownShuffle = regexp.MustCompile(`\B--?(test\.)?shuffle[= ]-?\d`)

// takeSettings runs the tests as the log did, where the user has not chosen otherwise. It gives what it added.
func takeSettings(written *scenario.Scenario, logged cilog.Settings) (taken []string) {
	given := written.Encode() + " " + os.Getenv("GOFLAGS")
	var flags []string
	if logged.Race && !raceFlag.MatchString(given) {
		flags = append(flags, "-race")
	}
	if logged.Shuffle != "" && !ownShuffle.MatchString(given) {
		flags = append(flags, "-shuffle="+logged.Shuffle)
	}
	for i, step := range written.Arms[0].Steps {
		if args := step.CommandArgs(); len(flags) > 0 && gotest.IsCommand(args) {
			written.Arms[0].Steps[i].Run, written.Arms[0].Steps[i].Args, taken = "", withGoFlags(args, flags), flags
		}
	}
	if logged.HashSeed != "" && !strings.Contains(given, "PYTHONHASHSEED") {
		written.Env = lo.Assign(written.Env, map[string]string{"PYTHONHASHSEED": logged.HashSeed})
		taken = append(taken, "PYTHONHASHSEED="+logged.HashSeed)
	}
	return taken
}

var shuffleFlag = regexp.MustCompile(`^--?(test\.)?shuffle(=|$)`)

// withGoFlags puts flags before the others, in place of any -shuffle that they repeat. Only -C must come earlier.
func withGoFlags(args, flags []string) []string {
	if at := slices.IndexFunc(args, shuffleFlag.MatchString); at >= 0 && slices.ContainsFunc(flags, shuffleFlag.MatchString) {
		args = slices.Delete(args, at, min(at+lo.Ternary(strings.Contains(args[at], "="), 1, 2), len(args)))
	}
	at := slices.Index(args, "test") + 1
	if next := strings.TrimLeft(lo.NthOrEmpty(args, at), "-"); next == "C" {
		at += 2
	} else if strings.HasPrefix(next, "C=") {
		at++
	}
	return slices.Insert(args, min(at, len(args)), flags...)
}

// takePytestSeeds does without them where pytest lacks their plugin.
func (h *hunter) takePytestSeeds(ctx context.Context) error {
	given := h.written.Encode()
	options := lo.Reject(h.Logged.Pytest, func(option string, _ int) bool {
		name, _, _ := strings.Cut(option, "=")
		return strings.Contains(given, name)
	})
	if len(options) == 0 {
		return nil
	}
	seeded := withPytestOptions(h.written, options...)
	subject, err := h.lab.Make(ctx, seeded, plan.Source{})
	if err != nil {
		return err
	}
	listed, err := h.listTests(ctx, plan.NewCell(subject, h.Search.Arm, h.Search.Base).InStage(h.stage("seeds")))
	if len(listed) == 0 && ctx.Err() == nil {
		h.warn("The log's tests ran with " + strings.Join(options, " ") + ", which this pytest does not take. Add the plugin with --package or --setup.")
		return nil
	}
	h.written, h.Search.Subject, h.listed, h.Taken = seeded, subject, listed, append(h.Taken, options...)
	return err
}

func (h *hunter) checkLike() error {
	if h.Like == nil || slices.ContainsFunc(h.listed, func(name string) bool { return len(h.likeIn(name)) > 0 }) {
		return nil
	}
	failed := lo.UniqMap(h.Like, func(f failure.Failure, _ int) string { return f.Test })
	return fault.Inputf("--like: %s failed there, but the command runs only %s", page.Some(failed, 3, ", "), page.Some(h.listed, 3, ", "))
}

// likeIn has the failures that the log puts in no test, since they may be any test's.
func (h *hunter) likeIn(topLevel string) []failure.Failure {
	return lo.Filter(h.Like, func(f failure.Failure, _ int) bool {
		return f.Test == "" || within(f.Test, testkind.ResultName(topLevel))
	})
}

// isLike is true of any failure without --like.
func (h *hunter) isLike(t *test, seen failure.Failure) bool {
	return h.Like == nil || slices.ContainsFunc(h.likeIn(t.Name), func(logged failure.Failure) bool { return t.repeats(logged, seen) })
}

func (t *Test) repeats(logged, seen failure.Failure) bool {
	if logged.Test == "" || seen.Test == "" || testkind.SameName(logged.Test, testresult.WithoutGroup(seen.Test)) || slices.Contains(t.Lacks, logged.Test) {
		logged.Test = seen.Test
	}
	return failure.Same(logged, seen)
}

// notRepeated lists the tests that failed in the log, and in no such way here. Another shard may have the rest.
func (s *Stored) notRepeated() (gaps []verdict.Gap) {
	for _, logged := range lo.PartitionBy(s.Like, func(f failure.Failure) string { return f.Test }) {
		name := logged[0].Test
		owners := lo.Filter(s.Tests, func(t *Test, _ int) bool { return t.State != LeftOut && (name == "" || within(name, t.result())) })
		isRepeated := slices.ContainsFunc(owners, func(t *Test) bool {
			return slices.ContainsFunc(t.Failures, func(f Failure) bool {
				return f.Confirmed && slices.ContainsFunc(logged, func(one failure.Failure) bool { return t.repeats(one, f.failure()) })
			})
		})
		if len(owners) > 0 && !isRepeated && !slices.ContainsFunc(logged, s.isAccepted) {
			text := lo.CoalesceOrEmpty(name, "a test") + " failed in the log, and nothing made it fail in that way here"
			gaps = append(gaps, verdict.Gap{Test: name, Why: verdict.NotRepeated, Text: text})
		}
	}
	return gaps
}
