package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/method/suite"
)

const sixteenDir = "lab/cmd/bench/testdata/sixteen"

var racy = []string{
	"TestWorkerAfterANap", "TestPoolCountsAtOnce", "TestBusListenerInTheBackground", "TestLeaseByTheClock",
	"TestFetchInAHurry", "TestSaveUntilTheFileExists", "TestJournalInStartingOrder", "TestDebounceBriefly",
}

// A project is the empty directory of one case.
type project struct {
	*bench
	dir string
}

// suites measures hunt on whole packages.
func (b *bench) suites() table {
	one := func(name, target string, measure func(project, context.Context) (string, bool, error)) row {
		return row{name: name, measure: func(ctx context.Context) ([]string, bool, error) {
			measured, met, err := measure(project{b, b.path(name)}, ctx)
			return []string{target, measured}, met, err
		}}
	}
	return table{columns: []string{"target", "measured"}, rows: []row{
		one("sixteen", "at least 7 of 8 racy tests in 4 minutes, and no correct one", project.sixteen),
		one("changed", "one changed test of 200 in 2 minutes", project.changed),
		one("scaling", "ten times the tests take the cheap pass at most 12 times as long", project.scaling),
	}}
}

func (b project) hunt(ctx context.Context, flags ...string) (answer, error) {
	return b.ask(ctx, "racelab", b.dir, slices.Concat([]string{"hunt", "--anew"}, flags, []string{"--", "go", "test", "."})...)
}

func (a answer) tests(states ...suite.State) (names []string) {
	for _, t := range a.Suite.Tests {
		if slices.Contains(states, t.State) {
			names = append(names, t.Name)
		}
	}
	return names
}

func (b project) sixteen(ctx context.Context) (string, bool, error) {
	if err := os.CopyFS(b.dir, os.DirFS(sixteenDir)); err != nil {
		return "", false, err
	}
	o, err := b.hunt(ctx, "--budget", "4m")
	broken := o.tests(suite.Broken)
	named, accused := len(lo.Intersect(broken, racy)), len(lo.Without(broken, racy...))
	return fmt.Sprintf("%d of %d racy and %d correct tests named, in %.0f s of trials", named, len(racy), accused, o.Suite.SpentMS/1000),
		named >= len(racy)-1 && accused == 0, err
}

// A generated package has a correct test that starts a goroutine for each one that starts none.
const (
	concurrentTest = `
func TestWorker%d(t *testing.T) {
	w := StartWorker()
	<-w.Started // %[1]d
	if !w.Ready() {
		t.Fatal("not ready")
	}
}
`
	quietTest = `
func TestJournal%d(t *testing.T) {
	var j Journal
	j.Add("%[1]d")
	if len(j.Lines()) != 1 {
		t.Fatal(j.Lines())
	}
}
`
)

func (b project) generate(tests int, edits ...string) error {
	pairs := lo.Times(tests/2, func(i int) string { return fmt.Sprintf(concurrentTest, i) + fmt.Sprintf(quietTest, i) })
	text := "package sixteen\n\nimport (\n\t\"testing\"\n\t\"time\"\n)\n\nconst nap = 10 * time.Millisecond\n" + strings.Join(pairs, "")
	if err := os.CopyFS(b.dir, os.DirFS(sixteenDir)); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return os.WriteFile(filepath.Join(b.dir, "parts_test.go"), []byte(strings.NewReplacer(edits...).Replace(text)), 0o644)
}

// changed edits one test twice: so that it races, and so that it stays correct, which takes the whole search.
func (b project) changed(ctx context.Context) (string, bool, error) {
	const tests, wait = 200, "<-w.Started // 57\n"
	err := b.generate(tests)
	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=bench", "-c", "user.email=bench@example.com", "commit", "-m", "base"}} {
		err = errors.Join(err, tool(ctx, b.dir, nil, append([]string{"git"}, args...)...))
	}
	met := true
	var measured []string
	for wantedExit, edit := range []string{wait + "\t<-w.Started\n", "time.Sleep(nap)\n"} {
		if err = errors.Join(err, b.generate(tests, wait, edit)); err != nil {
			return "", false, err
		}
		var o answer
		o, err = b.hunt(ctx, "--changed", "HEAD")
		hunted := tests - len(o.tests(suite.Unchanged))
		met = met && o.Exit == wantedExit && hunted == 1 && o.took <= 2*time.Minute
		measured = append(measured, fmt.Sprintf("%s edit: %d hunted, exit %d in %.0f s", lo.Ternary(wantedExit == 0, "a correct", "a racy"), hunted, o.Exit, o.took.Seconds()))
	}
	return strings.Join(measured, "; ") + ", builds included", met, err
}

// scaling gives each hunt a budget that ends soon after its cheap pass.
func (b project) scaling(ctx context.Context) (string, bool, error) {
	const few, many = 20, 200
	var seconds []float64
	for _, tests := range []int{few, many} {
		if err := b.generate(tests); err != nil {
			return "", false, err
		}
		o, err := b.hunt(ctx, "--budget", (20*time.Second + time.Duration(tests)*400*time.Millisecond).String())
		if err != nil {
			return "", false, err
		}
		if len(o.tests(suite.Waiting, suite.Broken)) > 0 {
			return fmt.Sprintf("the cheap pass of %d tests did not end, or accused one", tests), false, nil
		}
		seconds = append(seconds, o.Suite.CheapPassMS/1000)
	}
	ratio := seconds[1] / seconds[0]
	return fmt.Sprintf("%.1f s for %d tests and %.1f s for %d: %.1f times", seconds[0], few, seconds[1], many, ratio), ratio <= 12, nil
}
