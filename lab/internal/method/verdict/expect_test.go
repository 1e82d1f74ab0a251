package verdict_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestEachExpectationSetsTheExitCode(t *testing.T) {
	passes, fails := condition.Expect{Kind: condition.Passes}, condition.Expect{Kind: condition.Fails}
	anything := condition.Expect{Kind: condition.Any}
	atMost, atLeast := condition.Expect{Kind: condition.AtMost, Rate: 0.05}, condition.Expect{Kind: condition.AtLeast, Rate: 0.8}
	for name, c := range map[string]struct {
		expect                           condition.Expect
		failures, trials, errors, others int
		exit                             int
		expectation, reason              string
	}{
		"passes":                       {passes, 0, 20, 0, 0, 0, "held", ""},
		"passes, but failed":           {passes, 1, 20, 0, 0, 1, "broken", "1 of 20 failed"},
		"passes, with other failure":   {passes, 0, 19, 0, 1, 3, "inconclusive", "not passes"},
		"passes, with some errors":     {passes, 0, 17, 3, 0, 0, "held", ""},
		"passes, with mostly errors":   {passes, 0, 3, 17, 0, 4, "inconclusive", "17 of 20"},
		"failed among errors":          {passes, 1, 3, 17, 0, 1, "broken", ""},
		"only errors":                  {anything, 0, 0, 20, 0, 4, "inconclusive", "errors of the lab"},
		"no trials":                    {anything, 0, 0, 0, 0, 3, "inconclusive", "no trial ran"},
		"any":                          {anything, 7, 20, 0, 0, 0, "held", ""},
		"fails":                        {fails, 1, 20, 0, 0, 0, "held", ""},
		"fails, but never did":         {fails, 0, 20, 0, 0, 1, "broken", "none of 20"},
		"fails, cut short":             {fails, 0, 10, 0, 0, 3, "inconclusive", "all 20 planned"},
		"at most":                      {atMost, 1, 20, 0, 0, 0, "held", ""},
		"at most, over by chance":      {atMost, 3, 20, 0, 0, 3, "inconclusive", "-n 40 would settle"},
		"at most, with other failures": {atMost, 0, 5, 0, 15, 3, "inconclusive", "not passes"},
		"at most, over":                {atMost, 4, 20, 0, 0, 1, "broken", "at most 5%"},
		"at least":                     {atLeast, 16, 20, 0, 0, 0, "held", ""},
		"at least, under by chance":    {atLeast, 12, 20, 0, 0, 3, "inconclusive", "would settle"},
		"at least, under":              {atLeast, 11, 20, 0, 0, 1, "broken", "at least 80%"},
	} {
		t.Run(name, func(t *testing.T) {
			cell := summarytest.Cell("race", "arm", nil)
			cell.Expect, cell.Planned = c.expect, 20
			trials := summarytest.Trials(c.failures, c.trials)
			for range c.errors {
				trials = append(trials, store.Trial{Status: store.Error, Outcome: summary.OutcomeLost})
			}
			for range c.others {
				trials = append(trials, store.Trial{Status: store.Other})
			}
			result := summarytest.Judge(t, summarytest.New(t, store.Manifest{}).Add(cell, trials...).End(store.Finished))
			assert.Equal(t, c.exit, result.Exit)
			assert.Equal(t, c.expectation, result.Cells[0].Expectation)
			assert.Contains(t, result.Cells[0].Reason, c.reason)
		})
	}
}

func TestARunsEndingCountsTowardsItsExitCode(t *testing.T) {
	for ending, exit := range map[store.Ending]int{store.Finished: 0, store.OutOfBudget: 0, store.Interrupted: 130, "": 3} {
		run := summarytest.New(t, store.Manifest{}).Add(summarytest.Cell("race", "arm", nil), summarytest.Trials(0, 5)...)
		result := summarytest.Judge(t, run.End(ending))
		assert.Equal(t, exit, result.Exit, "ending %q", ending)
	}
}
