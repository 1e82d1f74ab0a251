package hunt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

func huntResult(hunt Hunt, command ...string) *verdict.Result {
	return &verdict.Result{
		Summary: &summary.Summary{Run: "results/x"}, Answer: Answer{&hunt},
		Stored: &store.Run{Manifest: store.Manifest{Kind: store.KindHunt, Ending: store.Finished, Command: command}},
	}
}

func TestAHuntsSentenceSaysWhichAnswerItIs(t *testing.T) {
	passed, some, all := store.Score{Trials: 20}, store.Score{Failures: 5, Trials: 20}, store.Score{Failures: 20, Trials: 20}
	for want, hunt := range map[string]Hunt{
		"TestA fails on one core.":           {Plain: passed, Findings: []Finding{{Test: new("TestA"), Cause: "fails on one core"}}},
		"own recipe: TestA, TestB.":          {Plain: passed, Findings: []Finding{{Test: new("TestA")}, {Test: new("TestB")}}},
		"already always fails (20/20":        {Plain: all, Unprovoked: []Broken{{Score: all}}},
		"already fails 5/20":                 {Plain: some, Unprovoked: []Broken{{Score: some}}},
		"Watching alone breaks it":           {Plain: passed, WatchingBreaks: []Broken{{Score: all}}},
		"The command ran out of time in 3/3": {Plain: passed, Timeouts: []Timeout{{Cause: "ran out of time in 3/3"}}},
		"failed in 5 of the search's 20":     {Plain: passed, Unrepeated: []Broken{{Score: some}}},
		"budget ended before":                {Plain: passed, Coverage: Coverage{OutOfBudget: true}},
		"90 trials. That is not proof":       {Plain: passed, Coverage: Coverage{Trials: 90}},
		"stopped before its first trial":     {},
	} {
		assert.Contains(t, huntSentence(huntResult(hunt)), want)
	}
}

func TestOnlyABudgetThatEndedIsBlamedForAHuntWithNoTrial(t *testing.T) {
	for ending, blamed := range map[store.Ending]bool{store.Finished: true, store.OutOfBudget: true, store.Faulted: false, store.Interrupted: false} {
		r := huntResult(Hunt{})
		r.Stored.Manifest.Ending = ending
		assert.Equal(t, blamed, strings.Contains(huntSentence(r), "--budget"), ending)
	}
}

func TestTheCoverageOfALargeProgramIsShortAndNotOverstated(t *testing.T) {
	hunt := Hunt{Plain: store.Score{Trials: 3}, Coverage: Coverage{Places: 6000, PlacesTried: 100, PlacesHeld: 100}}
	for _, file := range []string{"a.go", "b.go", "c.go", "d.go", "e.go"} {
		hunt.Coverage.Left = append(hunt.Coverage.Left, wire.Left{File: file, Why: "it is generated"})
	}
	text := fmt.Sprint(coverageParts(&hunt))
	assert.Contains(t, text, "could not be held (it is generated): a.go, b.go, c.go, and 2 more")
	assert.Contains(t, text, "at 100 of 6000 places")
	assert.Contains(t, text, "5900 less likely places")
}

func TestAScenariosRecipeIsOfferedToAllItsArms(t *testing.T) {
	r := huntResult(Hunt{}, "hunt", "race.yaml", "--arm", "naive")
	assert.Equal(t, "racelab run --under r.yaml race.yaml", nextStep(r, Finding{Recipe: "r.yaml", Confirmed: true}).Text)
	assert.Equal(t, "racelab run r.yaml", nextStep(r, Finding{Recipe: "r.yaml"}).Text)
}

func TestTheCommandThatTestsAFixKeepsTheEnvironmentAndDropsTheSearch(t *testing.T) {
	r := huntResult(Hunt{}, "hunt", "--budget", "5m", "--package", "jq", "-n8", "--env", "TOKEN=secret", "--max-hold=1s", "--json", "--", "./t.sh", "-n", "a b")
	r.Stored.Dir = "hunted"
	const rest = " --under r.yaml --env-from hunted --package jq -- ./t.sh -n 'a b'"
	f := Finding{Recipe: "r.yaml", Confirmed: true}
	assert.Equal(t, "racelab run"+rest, nextStep(r, f).Text, "outside git there is no HEAD")
	r.Stored.Manifest.Subjects = []store.Subject{{Revision: new(store.Revision)}}
	assert.Equal(t, "racelab compare HEAD ."+rest, nextStep(r, f).Text)
}
