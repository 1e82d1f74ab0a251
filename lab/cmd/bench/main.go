// Command bench measures racelab. Run it from the repository's root, on a quiet machine with a local engine:
//
//	go run ./lab/cmd/bench [FLAG...] {speed | hunt | suite | rate} [ROW or GROUP...]
//
// It prints a Markdown table, and exits 1 if a target is missed.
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
)

// A table is one benchmark.
type table struct {
	columns []string
	rows    []row
	// total, if set, judges the rows together.
	total func() (text string, met bool)
}

// A row measures one case. Its cells follow its name.
type row struct {
	name, group string
	measure     func(context.Context) (cells []string, met bool, err error)
}

var tables = map[string]func(*bench) table{"speed": (*bench).speed, "hunt": (*bench).hunts, "suite": (*bench).suites, "rate": (*bench).rates}

func main() {
	b := &bench{}
	flag.BoolVar(&b.verbose, "v", false, "show racelab's progress")
	flag.StringVar(&b.dir, "keep", "", "work in this new `directory` and keep it, with every run")
	flag.IntVar(&b.rounds, "rounds", 5, "speed: times to run each side")
	flag.DurationVar(&b.fixedBudget, "fixed-budget", 20*time.Second, "hunt: the budget for hunting a fixed form, or 0 not to")
	flag.BoolVar(&b.skipStress, "no-stress", false, "hunt: do not run stress")
	flag.StringVar(&b.peer, "peer", "", "rate: the `revision` of racelab to measure against")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run(ctx, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, args []string) (err error) {
	if len(args) == 0 || tables[args[0]] == nil {
		return errors.New("name a benchmark: speed, hunt, suite or rate")
	}
	t, names := tables[args[0]](b), args[1:]
	for _, name := range names {
		if !slices.ContainsFunc(t.rows, func(r row) bool { return r.name == name || r.group == name }) {
			return fmt.Errorf("%s has no row or group named %q", args[0], name)
		}
	}
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp("", "racelab-bench-"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
	}
	if err := b.setUp(ctx); err != nil {
		return err
	}
	fmt.Printf("| case | %s |\n|---|%s\n", strings.Join(t.columns, " | "), strings.Repeat("---|", len(t.columns)))
	var missed []string
	for _, r := range t.rows {
		if len(names) > 0 && !slices.Contains(names, r.name) && !slices.Contains(names, r.group) {
			continue
		}
		cells, met, err := r.measure(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil { // the other rows still run
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", r.name, err)
		}
		if fmt.Printf("| `%s` | %s |\n", r.name, strings.Join(cells, " | ")); err != nil || !met {
			missed = append(missed, r.name)
		}
	}
	if t.total != nil {
		text, met := t.total()
		if fmt.Print("\n", text, "\n"); !met {
			missed = append(missed, "the median")
		}
	}
	if len(missed) > 0 {
		return errors.New("missed a target: " + strings.Join(missed, ", "))
	}
	return nil
}
