// Command huntbench measures `racelab hunt` on flaky programs whose fixes are known, beside
// golang.org/x/tools/cmd/stress given the same time. Run it from the repository's root, on a quiet machine:
//
//	go run ./lab/cmd/huntbench [-fixed-budget 30s] [CASE or GROUP...]
//
// It prints a Markdown table, and exits 1 if a case misses a target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/stats"
)

const medianTarget = 30 * time.Second

func main() {
	b := &bench{}
	flag.DurationVar(&b.fixedBudget, "fixed-budget", 0, "the budget for hunting a fixed form (default: hunt's own)")
	flag.BoolVar(&b.skipFixedHunt, "no-fixed-hunt", false, "do not hunt the fixed forms")
	flag.BoolVar(&b.skipStress, "no-stress", false, "do not run stress")
	flag.BoolVar(&b.verbose, "v", false, "show racelab's progress")
	flag.StringVar(&b.dir, "keep", "", "work in this new `directory` and keep it, with every run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run(ctx, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "huntbench:", err)
		os.Exit(1)
	}
}

func choose(names []string) ([]benchCase, error) {
	cases := allCases()
	for _, name := range names {
		if !slices.ContainsFunc(cases, func(c benchCase) bool { return c.name == name || c.group == name }) {
			return nil, fmt.Errorf("no case or group is named %q; the groups are %s, %s and %s", name, groupKnown, groupFurther, groupGuide)
		}
	}
	return slices.DeleteFunc(cases, func(c benchCase) bool {
		return len(names) > 0 && !slices.Contains(names, c.name) && !slices.Contains(names, c.group)
	}), nil
}

func (b *bench) run(ctx context.Context, names []string) error {
	cases, err := choose(names)
	if err != nil {
		return err
	}
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp("", "huntbench"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
	}
	if err := b.setUp(ctx); err != nil {
		return err
	}

	fmt.Println("| case | hunt | it fails | margin | recipe | fixed, under it | hunt of fixed | `stress -p 8`, same time |")
	fmt.Println("|---|---|---|---|---|---|---|---|")
	seconds := map[string][]float64{}
	var missed []string
	for _, c := range cases {
		r, err := b.measure(ctx, c)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			// What was measured before the error still makes a row, and the other cases still run.
			fmt.Fprintf(os.Stderr, "huntbench: %s: %v\n", c.name, err)
		}
		fmt.Printf("| `%s` | %.0f s | %s |\n", c.name, r.took.Seconds(), strings.Join(r.columns(), " | "))
		seconds[c.group] = append(seconds[c.group], r.took.Seconds())
		if err != nil || !r.meetsTargets() {
			missed = append(missed, c.name)
		}
	}
	fmt.Println()
	for _, group := range []string{groupKnown, groupFurther, groupGuide} {
		if times := slices.Sorted(slices.Values(seconds[group])); len(times) > 0 {
			median := time.Duration(stats.Median(times) * float64(time.Second))
			fmt.Printf("Median hunt of the %d %s cases: %s.\n", len(times), group, median.Round(time.Second))
			if group == groupKnown && median > medianTarget {
				missed = append(missed, "the median")
			}
		}
	}
	if len(missed) > 0 {
		return errors.New("missed a target: " + strings.Join(missed, ", "))
	}
	return nil
}
