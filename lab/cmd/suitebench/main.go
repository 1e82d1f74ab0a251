// Command suitebench measures `racelab hunt` on whole packages. Run it from the repository's root, on a quiet machine:
//
//	go run ./lab/cmd/suitebench [sixteen] [changed] [scaling]
//
// It prints a Markdown table, and exits 1 if a case misses its target.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/method/suite"
)

// A benchCase works in an empty directory, and says what it measured.
type benchCase struct {
	name, target string
	measure      func(b bench, ctx context.Context) (measured string, met bool, err error)
}

var cases = []benchCase{
	{"sixteen", "at least 7 of 8 racy tests in 4 minutes, and no correct one", bench.sixteen},
	{"changed", "one changed test of 200 in 2 minutes", bench.changed},
	{"scaling", "ten times the tests take the cheap pass at most 12 times as long", bench.scaling},
}

type bench struct {
	racelab, dir string
	verbose      bool
}

func main() {
	verbose := flag.Bool("v", false, "show racelab's progress")
	keep := flag.String("keep", "", "work in this new `directory` and keep it, with every run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *keep, *verbose, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "suitebench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir string, verbose bool, names []string) (err error) {
	for _, name := range names {
		if !slices.ContainsFunc(cases, func(c benchCase) bool { return c.name == name }) {
			return fmt.Errorf("no case is named %q", name)
		}
	}
	if dir == "" {
		if dir, err = os.MkdirTemp("", "suitebench"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	racelab := filepath.Join(dir, "racelab")
	if err := tool(ctx, ".", "go", "build", "-o", racelab, "./lab/cmd/racelab"); err != nil {
		return err
	}
	fmt.Println("| case | target | measured |\n|---|---|---|")
	var missed []string
	for _, c := range cases {
		if len(names) > 0 && !slices.Contains(names, c.name) {
			continue
		}
		measured, met, err := c.measure(bench{racelab, filepath.Join(dir, c.name), verbose}, ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		fmt.Printf("| `%s` | %s | %s |\n", c.name, c.target, measured)
		if !met {
			missed = append(missed, c.name)
		}
	}
	if len(missed) > 0 {
		return errors.New("missed a target: " + strings.Join(missed, ", "))
	}
	return nil
}

func tool(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}

// outcome is what the benchmark reads of a hunt.
type outcome struct {
	Suite suite.Ranking `json:"suite"`
	Exit  int           `json:"exit_code"`
	took  time.Duration // with its builds
}

func (b bench) hunt(ctx context.Context, flags ...string) (o outcome, err error) {
	cmd := exec.CommandContext(ctx, b.racelab, slices.Concat([]string{"hunt", "--json", "--anew"}, flags, []string{"--", "go", "test", "."})...)
	if cmd.Dir = b.dir; b.verbose {
		cmd.Stderr = os.Stderr
	}
	started := time.Now()
	printed, failed := cmd.Output()
	o.took = time.Since(started).Round(time.Second)
	if err := json.Unmarshal(printed, &o); err != nil || o.Exit > 1 {
		return o, fmt.Errorf("the hunt gave no answer (-v shows why): %w", errors.Join(failed, err))
	}
	return o, nil
}

func (o outcome) tests(states ...suite.State) (names []string) {
	for _, t := range o.Suite.Tests {
		if slices.Contains(states, t.State) {
			names = append(names, t.Name)
		}
	}
	return names
}
