package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// stress prints its counts only this often, so its time is rounded up to that.
	stressReportsEvery = 5 * time.Second
	freshTrials        = 20
	medianTarget       = 30 * time.Second
)

// hunts measures hunt on flaky programs whose fixes are known, beside stress given the same time.
func (b *bench) hunts() table {
	var seconds []float64
	t := table{columns: []string{"hunt", "it fails", "margin", "recipe", "fixed, under it", "hunt of fixed", "`stress -p 8`, same time"}}
	for _, c := range allCases() {
		t.rows = append(t.rows, row{c.name, c.group, func(ctx context.Context) ([]string, bool, error) {
			r, err := b.measure(ctx, c)
			seconds = append(seconds, r.took.Seconds())
			return r.columns(), r.meetsTargets(), err
		}})
	}
	t.total = func() (string, bool) {
		return fmt.Sprintf("Median hunt: %.0f s.", median(seconds)), median(seconds) <= medianTarget.Seconds()
	}
	return t
}

type result struct {
	took          time.Duration
	finding       *hunt.Finding
	recipe, fixed summary.Counts
	fixedHunt     *hunt.Hunt
	stress        string
}

func (r result) meetsTargets() bool {
	return r.finding != nil && r.recipe.Failures >= freshTrials-1 && r.fixed.Trials == freshTrials && r.fixed.Failures == 0 &&
		(r.fixedHunt == nil || len(r.fixedHunt.Findings)+len(r.fixedHunt.Unprovoked) == 0)
}

var markdownText = strings.NewReplacer("*", `\*`, "|", `\|`, "<", `\<`)

func (r result) columns() []string {
	found, margin, recipe, fixed, fixedHunt := "nothing", "-", "-", "-", "-"
	if f := r.finding; f != nil {
		_, found, _ = strings.Cut(f.Cause, ") ")
		found = markdownText.Replace(found)
		recipe, fixed = fmt.Sprintf("%d/%d", r.recipe.Failures, r.recipe.Trials), fmt.Sprintf("%d/%d", r.fixed.Failures, r.fixed.Trials)
		if f.MarginMS != nil {
			margin = page.Millis(*f.MarginMS)
		}
	}
	if h := r.fixedHunt; h != nil {
		what := "nothing"
		switch {
		case len(h.Findings) > 0:
			what = markdownText.Replace(h.Findings[0].Cause)
		case len(h.Unprovoked) > 0:
			what = "failed plainly"
		case len(h.Unrepeated) > 0:
			what = fmt.Sprintf("no recipe, %d stray failures", h.Unrepeated[0].Failures)
		}
		fixedHunt = fmt.Sprintf("%s (%.0f s, %d of %d places)", what, h.Coverage.SpentMS/1000, h.Coverage.PlacesTried, h.Coverage.Places)
	}
	return []string{fmt.Sprintf("%.0f s", r.took.Seconds()), found, margin, recipe, fixed, fixedHunt, cmp.Or(r.stress, "-")}
}

// A form is a case ready to run, flaky or fixed.
type form struct {
	dir            string
	flags, command []string
}

func (b *bench) prepare(ctx context.Context, c benchCase, fixed bool) (form, error) {
	f := form{dir: filepath.Join(b.dir, c.name), flags: c.flags, command: c.command}
	if fixed {
		f.dir += "-fixed"
	}
	err := os.CopyFS(f.dir, os.DirFS(c.dir))
	if fixed && c.patch == "" {
		f.command = append(slices.Clone(c.command), "fixed")
	} else if fixed && err == nil {
		// The ceiling keeps git from taking the patch's paths from a repository further up.
		err = tool(ctx, f.dir, []string{"GIT_CEILING_DIRECTORIES=" + b.dir}, "git", "apply", c.patch)
	}
	if err == nil && c.build != nil {
		err = tool(ctx, f.dir, []string{"CGO_ENABLED=0", "GOOS=linux", "GOFLAGS=-buildvcs=false"}, append([]string{"go"}, c.build...)...)
	}
	return f, err
}

func (b *bench) on(ctx context.Context, f form, args ...string) (answer, error) {
	return b.ask(ctx, "racelab", f.dir, slices.Concat(args, f.flags, []string{"--"}, f.command)...)
}

func (b *bench) measure(ctx context.Context, c benchCase) (r result, err error) {
	flaky, errFlaky := b.prepare(ctx, c, false)
	fixed, errFixed := b.prepare(ctx, c, true)
	if err := errors.Join(errFlaky, errFixed); err != nil {
		return r, err
	}
	// One trial builds the image, which is no part of a hunt's time.
	if _, err := b.on(ctx, flaky, "run", "-n", "1"); err != nil {
		return r, err
	}
	hunted, err := b.on(ctx, flaky, "hunt")
	if r.took = hunted.took; err != nil {
		return r, err
	}
	if len(hunted.Hunt.Findings) > 0 && hunted.Hunt.Findings[0].Confirmed {
		r.finding = &hunted.Hunt.Findings[0]
		for counts, f := range map[*summary.Counts]form{&r.recipe: flaky, &r.fixed: fixed} {
			fresh, err := b.on(ctx, f, "run", "--under", r.finding.Recipe, "-n", strconv.Itoa(freshTrials))
			if err != nil {
				return r, err
			}
			*counts = fresh.Cells[0].Counts
		}
	}
	if b.fixedBudget > 0 {
		if hunted, err = b.on(ctx, fixed, "hunt", "--budget", b.fixedBudget.String()); err != nil {
			return r, err
		}
		r.fixedHunt = &hunted.Hunt
	}
	if !b.skipStress {
		if c.stress != nil {
			flaky.command = c.stress
		}
		r.stress, err = b.stress(ctx, flaky, r.took)
	}
	return r, err
}

var stressCounts = regexp.MustCompile(`(\d+) runs so far, (\d+) failures`)

// stress runs as one trial, so that it has the hunt's image and limits. The trial fails so that its output is kept.
func (b *bench) stress(ctx context.Context, f form, took time.Duration) (string, error) {
	if err := os.Link(filepath.Join(b.dir, "stress"), filepath.Join(f.dir, "stress")); err != nil {
		return "", err
	}
	length := took.Truncate(stressReportsEvery) + stressReportsEvery + time.Second
	script := fmt.Sprintf(`timeout %.0f ./stress -p 8 "$@" >"$TRIAL_DIR/log" 2>&1; grep -a 'runs so far' "$TRIAL_DIR/log" | tail -n 1; exit 1`, length.Seconds())
	f.command = slices.Concat([]string{"sh", "-c", script, "sh"}, f.command)
	ran, err := b.on(ctx, f, "run", "-n", "1", "--timeout", (length + time.Minute).String())
	if err != nil {
		return "", err
	}
	run, err := store.Open(ran.Run)
	if err != nil {
		return "", err
	}
	var output []byte
	if err := run.Trials(func(t store.Trial) (err error) {
		output, err = run.Output(t.Output)
		return err
	}); err != nil {
		return "", fmt.Errorf("read what stress printed: %w", err)
	}
	counts := stressCounts.FindSubmatch(output)
	if counts == nil {
		return "", fmt.Errorf("stress printed no counts: %s", output)
	}
	return fmt.Sprintf("%s/%s", counts[2], counts[1]), nil
}
