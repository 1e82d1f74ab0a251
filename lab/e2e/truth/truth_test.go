package truth

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/run"
	"github.com/racelab/racelab/lab/internal/method/suite"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
)

var firstSeed = flag.Uint64("seed", 1, "chooses the commits, the rates, and which circumstances come together")

// news is what a user takes from a verdict.
type news string

const (
	good    news = "good"
	bad     news = "bad"
	neither news = "neither"
)

func newsOf(r *verdict.Result) news {
	switch r.Exit {
	case verdict.ExitOK:
		return good
	case verdict.ExitBroken:
		return bad
	}
	return neither
}

type command struct {
	name string
	// right is the news that a truth is, or neither where the command cannot show it.
	right            func(truth) news
	give             func(*world) (news, *verdict.Result)
	hasBase, hasHold bool
	except           []string // circumstances that it does not meet
}

func badIf(is bool) news {
	if is {
		return bad
	}
	return good
}

func hasRace(is truth) news  { return badIf(is.after) }
func gotWorse(is truth) news { return badIf(is.after && !is.before) }

// The command names its tests, as go test -run does.
const (
	tests = "command: [" + wire.BinDir + "/go-test-1/m.test, '-test.run=TestRace|TestSteady']\n"
	held  = "matrix: {hold: ['call=write,for=100ms']}\n"
)

var commands = []command{
	{name: "run", right: hasRace, give: func(w *world) (news, *verdict.Result) { return judged(w.run(tests)) }},
	{name: "run under a recipe", right: hasRace, hasHold: true, give: func(w *world) (news, *verdict.Result) {
		w.hidden = true
		return judged(w.run(tests + held))
	}},
	{name: "run a recipe", right: hasRace, hasHold: true, give: func(w *world) (news, *verdict.Result) {
		w.hidden = true
		// A recipe is expected to fail, so the news that the race is gone is exit 1.
		got, r := judged(w.run(tests + held + "expect: fails"))
		return map[news]news{good: bad, bad: good, neither: neither}[got], r
	}},
	{name: "repeat a run", right: hasRace, give: (*world).repeat},
	{name: "compare", hasBase: true, give: (*world).compare, right: func(is truth) news {
		if !is.before && !is.after {
			return neither
		}
		return gotWorse(is)
	}},
	{name: "sweep", right: gotWorse, hasBase: true, give: (*world).sweep},
	{name: "sweep recipes", right: hasRace, hasHold: true, give: (*world).sweepRecipes},
	{name: "hunt", right: hasRace, give: (*world).hunt, except: []string{
		"the runner only counts its passes", // go test, whose tests it takes one by one, names them
	}},
}

func judged(r *verdict.Result) (news, *verdict.Result) { return newsOf(r), r }

func (w *world) scenario(text string) *scenario.Scenario {
	written, err := scenario.Parse("race.yaml", []byte(text))
	require.NoError(w, err)
	return written
}

func (w *world) run(text string) *verdict.Result {
	p, err := run.Of([]*scenario.Scenario{w.scenario(text)}, shard.Shard{})
	require.NoError(w, err)
	return w.conduct(func(e *experiment.Experiment) error { return p.Run(w.Context(), e, run.Limits{}) })
}

// repeat has the circumstances come from the machine, since the files are the stored ones.
func (w *world) repeat() (news, *verdict.Result) {
	w.from = last + 1
	p, err := run.Again(w.run(tests), 0, nil)
	require.NoError(w, err)
	w.from = last
	return judged(w.conduct(func(e *experiment.Experiment) error { return p.Run(w.Context(), e, run.Limits{}) }))
}

func (w *world) compare() (news, *verdict.Result) {
	job := compare.Job{Scenario: w.scenario(tests), Budget: time.Minute, Question: compare.Question{
		Base: "0", Head: strconv.Itoa(last), Below: 0.1, Margin: 0.3,
	}}
	r := w.conduct(func(e *experiment.Experiment) error { return compare.Run(w.Context(), e, job) })
	if said := r.Answer.(*compare.Comparison).Verdict; w.after {
		assert.NotContains(w, []compare.Change{compare.Fixed, compare.Improved}, said, "the race is still there")
	} else if w.before && w.effect() == harmless {
		assert.Equal(w, compare.Fixed, said)
	}
	return judged(r)
}

// night sweeps a commit.
func (w *world) night(text string, commit int) *verdict.Result {
	path := filepath.Join(w.out, "nightly.yaml")
	require.NoError(w, os.WriteFile(path, []byte(text), 0o644))
	file, err := sweep.Load(path, w.out)
	require.NoError(w, err)
	p, err := sweep.NewPlan(file, shard.Shard{}, w.out)
	require.NoError(w, err)
	w.head = commit
	return w.conduct(func(e *experiment.Experiment) error { return sweep.Run(w.Context(), e, p) })
}

func (w *world) sweep() (news, *verdict.Result) {
	const text = "trials: 30\nscenarios:\n  - name: unit\n    expect: any\n    " + tests
	_, _, err := sweep.Accept(w.night(text, 0), filepath.Join(w.out, "nightly.baseline.json"), true)
	require.NoError(w, err)
	return judged(w.night(text, last))
}

func (w *world) sweepRecipes() (news, *verdict.Result) {
	w.hidden = true
	require.NoError(w, os.Mkdir(filepath.Join(w.out, "fixed"), 0o755))
	require.NoError(w, os.WriteFile(filepath.Join(w.out, "fixed", "race.yaml"), []byte(tests+held+"expect: fails"), 0o644))
	r := w.night("scenarios:\n  - recipes: fixed\n", last)
	if recipes := sweep.Of(r).Recipes; w.after || w.effect() >= blinds {
		assert.NotEqual(w, sweep.StillFixed, recipes[0].Status)
	}
	return judged(r)
}

func (w *world) hunt() (news, *verdict.Result) {
	w.hidden, w.every = true, 1
	options := suite.Options{Search: hunt.Options{Budget: time.Minute, Trials: 6, NoPatch: true}}
	written := w.scenario(tests)
	return judged(w.conduct(func(e *experiment.Experiment) error { return suite.Run(w.Context(), e, written, options) }))
}

func (w *world) effect() (worst effect) {
	for _, c := range w.circumstances {
		worst = max(worst, c.effect)
	}
	return worst
}

func (w *world) report(r *verdict.Result) string {
	var text strings.Builder
	require.NoError(w, report.Write(&text, "text", r))
	return text.String()
}

// cross gives each truth under each circumstance that fits, together with a harmless one that the seed chooses.
func cross(t *testing.T, fits func(circumstance) bool, check func(*world)) {
	random := rand.New(rand.NewPCG(*firstSeed, 0))
	// Without names, a test that goes as another comes cannot be seen.
	companions := slices.DeleteFunc(slices.Clone(circumstances), func(c circumstance) bool {
		return c.effect != harmless || !fits(c) || strings.Contains(c.name, "only counts")
	})
	for _, is := range truths {
		for _, c := range circumstances {
			seed, companion := random.Uint64(), companions[random.IntN(len(companions))]
			if strings.Contains(c.name, "only counts") || c.name == companion.name {
				companion = companions[0]
			}
			if fits(c) {
				t.Run(fmt.Sprintf("%s/%s/%s", is.name, c.name, companion.name), func(t *testing.T) {
					t.Parallel()
					check(newWorld(t, is, seed, companion, c))
				})
			}
		}
	}
}

func TestBadNewsIsNeverGoodAndGoodNewsNeverRed(t *testing.T) {
	for _, cmd := range commands {
		t.Run(cmd.name, func(t *testing.T) {
			fits := func(c circumstance) bool {
				return (cmd.hasBase || !c.needsBase) && (cmd.hasHold || !c.needsHold) && !slices.Contains(cmd.except, c.name)
			}
			cross(t, fits, func(w *world) {
				got, r := cmd.give(w)
				right, effect := cmd.right(w.truth), w.effect()
				switch {
				case effect == harmless && got != right:
					w.Errorf("the news is %s, and nothing keeps it from being %s", got, right)
				case got == good && (right == bad || effect >= blinds):
					w.Error("good news without proof")
				case got == bad && right != bad && effect != breaks:
					w.Error("a false alarm")
				}
				if w.Failed() {
					w.Log(w.report(r))
				}
			})
		})
	}
}

// The circumstances come and go within the history, since one that reaches the bad end would be a change to find too.
func TestBisectBlamesNoOtherCommit(t *testing.T) {
	cross(t, func(c circumstance) bool { return !c.needsHold }, func(w *world) {
		random := rand.New(rand.NewPCG(w.seed, 1))
		w.from = 1 + random.IntN(last-1)
		if w.to = w.from + random.IntN(last-w.from); w.effect() == blinds && random.IntN(2) == 0 && !w.after {
			w.to = last
		}
		found, r := w.bisect(bisect.Job{Budget: 3 * time.Minute})
		culprit := strconv.Itoa(w.culprit)
		switch {
		case w.before == w.after:
			assert.Equal(w, verdict.ExitInconclusive, r.Exit)
		case r.Exit == verdict.ExitOK, w.effect() == harmless:
			assert.Equal(w, &culprit, found.Commit)
		case found.Outcome == bisect.Range:
			assert.Contains(w, found.Candidates, culprit)
		}
		if w.Failed() {
			w.Logf("the culprit is %s, and the circumstances are from %d to %d\n%s", culprit, w.from, w.to, w.report(r))
		}
	})
}
