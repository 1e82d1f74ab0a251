package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

var contests = []contest{
	{"loop", "5,000 trials of `true`", "at most 1.1x the faster", loopSides, atMost(1.1)},
	{"start", "one trial of `true`, warm", "at most 2.5x", startSides, atMost(2.5)},
	{"respawn", "`respawn-race`, arm `naive`, 200 trials", "at most 1.2x", respawnSides, atMost(1.2)},
	{"jobs", "`--jobs 2`, the supervisor, a core a cell", "at least 1.6x faster, rates agree", supervisorJobsSides, judgeJobs},
	{"jobs-tmux", "`--jobs 2`, `respawn-race`, a core a cell", "at least 1.6x faster, rates agree", respawnJobsSides, judgeJobs},
	{"report", "`report` on 1,000,000 trials", "at most 12x, under 300 MB", reportSides, judgeReport},
}

// atMost compares racelab with its fastest peer.
func atMost(limit float64) func([]side) (string, bool) {
	return func(sides []side) (string, bool) {
		ratio := 0.0
		for _, peer := range sides[1:] {
			ratio = max(ratio, sides[0].median()/peer.median())
		}
		return fmt.Sprintf("%.2fx", ratio), ratio <= limit
	}
}

func loopSides(ctx context.Context, b *bench) ([]side, error) {
	docker, err := b.dockerRun(ctx, "--package", "hyperfine", "--", "true")
	return []side{
		{args: b.racelab("run", "-n", "5000", "--package", "hyperfine", "--", "true")},
		{name: "`stress -p 1`", args: slices.Concat(docker, []string{"/stress", "-p", "1", "-count", "5000", "/bin/true"})},
		{name: "`hyperfine -N`", args: slices.Concat(docker, []string{"hyperfine", "-N", "--style", "none", "--runs", "5000", "true"})},
	}, err
}

func startSides(ctx context.Context, b *bench) ([]side, error) {
	docker, err := b.dockerRun(ctx, "--", "true")
	return []side{
		{args: b.racelab("run", "-n", "1", "--", "true")},
		{name: "`docker run --rm`", args: slices.Concat(docker, []string{"true"})},
	}, err
}

func respawnLoop(trials int) string {
	return fmt.Sprintf(`export SHELL=/bin/bash PATH=/opt/racelab/bin:$PATH
set -e
tmux -f /dev/null -L race new-session -d -s race
for i in {1..%d}; do
	pane=$(tmux -L race split-window -d -t race -P -F '#{pane_id}' 'sleep 3600')
	tmux -L race respawn-pane -k -t $pane 'sleep 7200'
	tmux -L race display-message -p -t $pane '#{pane_current_command}'
	tmux -L race kill-pane -t $pane
done`, trials)
}

var naiveRespawn = []string{"respawn-race", "--arm", "naive", "--plain"}

func respawnSides(ctx context.Context, b *bench) ([]side, error) {
	docker, err := b.dockerRun(ctx, naiveRespawn...)
	return []side{
		{args: b.racelab(slices.Concat([]string{"run", "-n", "200"}, naiveRespawn)...)},
		{name: "a bash loop", args: slices.Concat(docker, []string{"bash", "-c", respawnLoop(200)})},
	}, err
}

func jobsSides(b *bench, race, trials string) []side {
	run := b.racelab("run", race, "--arm", "naive,fixed", "--plain", "--cores", "1", "-n", trials, "--json", "--jobs")
	return []side{{args: slices.Concat(run, []string{"2"})}, {name: "`--jobs 1`", args: slices.Concat(run, []string{"1"})}}
}

func supervisorJobsSides(_ context.Context, b *bench) ([]side, error) {
	return jobsSides(b, "single-processor-supervisor", "800"), nil
}

// respawnJobsSides adds two bare loops, which show what the machine itself gains from its second core.
func respawnJobsSides(ctx context.Context, b *bench) ([]side, error) {
	docker, err := b.dockerRun(ctx, naiveRespawn...)
	if err != nil {
		return nil, err
	}
	loops := func(script string) []string {
		const loop = `loop() { core=$1; shift 3; docker run --cpuset-cpus "$core" "$@"; }; `
		return slices.Concat([]string{"sh", "-c", loop + script, "sh"}, docker, []string{"bash", "-c", respawnLoop(400)})
	}
	return append(jobsSides(b, "respawn-race", "400"),
		side{name: "two bash loops at once", args: loops(`loop 0 "$@" & loop 1 "$@" && wait $!`)},
		side{name: "in turn", args: loops(`loop 1 "$@" && loop 1 "$@"`)},
	), nil
}

func judgeJobs(sides []side) (string, bool) {
	var failures, trials [2]int
	for i, s := range sides[:2] {
		for _, output := range s.outputs {
			var printed summary.Summary
			if err := json.Unmarshal(output, &printed); err != nil {
				return err.Error(), false
			}
			failures[i] += printed.Cells[0].Failures
			trials[i] += printed.Cells[0].Trials
		}
	}
	agree := stats.Fisher(failures[0], trials[0], failures[1], trials[1]) > 0.05
	gain := sides[1].median() / sides[0].median()
	remark := fmt.Sprintf("%.2fx faster; `naive` %d/%d against %d/%d", gain, failures[0], trials[0], failures[1], trials[1])
	if bare := sides[2:]; len(bare) == 2 {
		remark += fmt.Sprintf("; the bare loops gain %.2fx", bare[1].median()/bare[0].median())
	}
	return remark, gain >= 1.6 && agree
}

func reportSides(_ context.Context, b *bench) ([]side, error) {
	large, err := b.inventRun(1_000_000)
	if err != nil {
		return nil, err
	}
	small, err := b.inventRun(100_000)
	return []side{{args: b.racelab("report", large)}, {name: "100,000 trials", args: b.racelab("report", small)}}, err
}

func judgeReport(sides []side) (string, bool) {
	ratio := sides[0].median() / sides[1].median()
	return fmt.Sprintf("%.1fx; %.0f MB", ratio, sides[0].peakMB), ratio <= 12 && sides[0].peakMB < 300
}

// inventRun stores made-up trials in ten cells, since only the reading is timed.
func (b *bench) inventRun(trials int) (string, error) {
	const cells, blocks = 10, 100
	writer, err := store.Create(filepath.Join(b.dir, "invented"), "race", store.Manifest{Kind: store.KindRun, Hosts: []store.Host{{}}})
	if err != nil {
		return "", err
	}
	random := rand.New(rand.NewPCG(1, 1))
	for n := 0; n < trials && err == nil; n++ {
		block := n / (trials / blocks)
		under := condition.Condition{condition.Load: fmt.Sprint(block % cells)}
		cell := store.Cell{ID: "race/naive/" + under.String(), Scenario: "race", Arm: "naive", Condition: under, Expect: condition.Expect{Kind: condition.Any}, TimeoutMS: 1000}
		trial := store.Trial{
			Cell: cell.ID, Number: n + 1, Block: block + 1, AtMS: float64(n), Status: store.Pass, Outcome: "pass",
			MS: 5 + random.ExpFloat64(), Latencies: []store.Latency{{Name: "window", MS: random.ExpFloat64(), ResolutionMS: 0.01}},
		}
		if random.IntN(2) == 0 {
			trial.Status, trial.Outcome, trial.Signature = store.Fail, "stale", "pane runs bash"
		}
		err = errors.Join(writer.Cell(cell), writer.Trial(trial))
	}
	return writer.Dir(), errors.Join(err, writer.Close(store.Finished))
}
