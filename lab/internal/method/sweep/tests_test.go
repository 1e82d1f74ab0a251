package sweep_test

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

const oneSuite = "format: 1\ntrials: 100\nscenarios: [{name: unit, command: ./unit, expect: any}]\n"

// suite has 200 tests, of which the named ones fail.
func suite(failEvery map[string]int) map[string]behaviour {
	tests := maps.Clone(failEvery)
	for i := 0; len(tests) < 200; i++ {
		tests[fmt.Sprint("TestClean", i)] = 0
	}
	return map[string]behaviour{"unit": {tests: tests}}
}

func acceptedSuite(t *testing.T) *world {
	w := newWorld(t)
	w.write(oneSuite)
	w.commit(suite(map[string]int{"TestOld": 3, "TestX": 0}))
	w.accept(w.sweep())
	return w
}

// TestX fails only in trials that TestOld fails too, so the cell's own rate stays as it was.
var hiddenFlake = map[string]int{"TestOld": 3, "TestX": 6}

func TestATestThatBeginsToFailIsRedAndNamed(t *testing.T) {
	for name, forget := range map[string]bool{"a baseline with tests": false, "one of the first release": true} {
		t.Run(name, func(t *testing.T) {
			w := acceptedSuite(t)
			baseline, err := sweep.ReadBaseline(baselineFile)
			require.NoError(t, err)
			require.Equal(t, sweep.BaselineTests{Ran: 200, Failures: map[string]int{"TestOld": 33}}, baseline.Cells[0].Tests)
			if forget {
				baseline.Cells[0].Tests = sweep.BaselineTests{}
				require.NoError(t, store.WriteFile(baselineFile, baseline))
			}
			assert.Equal(t, verdict.ExitOK, w.sweep().Exit)

			w.commit(suite(hiddenFlake))
			result := w.sweep()
			assert.Equal(t, verdict.ExitBroken, result.Exit)
			assert.Equal(t, []string{"unit/command/plain failure rate of TestX"}, regressions(result))
			assert.Regexp(t, `^Red: newly flaky: TestX in unit/command/plain rose to \d+/\d+, against 0/`, report.PageOf(result).Finding)
		})
	}
}

func TestAFlakyTestThatGetsWorseIsNotCalledNew(t *testing.T) {
	w := acceptedSuite(t)
	w.commit(suite(map[string]int{"TestOld": 1}))
	assert.Regexp(t, "^Red: flakier: TestOld ", report.PageOf(w.sweep()).Finding)
}

func TestHistoryFollowsEachTestThatEverFailed(t *testing.T) {
	w := acceptedSuite(t)
	w.commit(suite(hiddenFlake))
	w.sweep()
	shown := func(query history.Query) string {
		past, err := history.Load(w.results, query, method.Judge)
		require.NoError(t, err)
		var text strings.Builder
		require.NoError(t, report.Render(&text, "text", report.HistoryPage(past)))
		return text.String()
	}
	all := shown(history.Query{})
	assert.Regexp(t, `(?s)TestOld +\S+ +33/100.*TestOld +\S+ +33/100.*TestX +\S+ +0/100.*TestX +\S+ +16/100`, all)
	assert.NotContains(t, all, "TestClean")
	one := shown(history.Query{Tests: []string{"Clean197"}})
	assert.Equal(t, 2, strings.Count(one, "TestClean197"))
	assert.NotContains(t, one, "TestOld")
}

func TestAMistakeInABaselineHasItsLine(t *testing.T) {
	accepted(t)
	good, err := os.ReadFile(baselineFile)
	require.NoError(t, err)
	read := func(text string) error {
		require.NoError(t, os.WriteFile(baselineFile, []byte(text), 0o644))
		_, err := sweep.ReadBaseline(baselineFile)
		return err
	}
	const count = `"trials": 40,`
	before, _, _ := strings.Cut(string(good), count)
	for _, typed := range []string{"<<<<<<< HEAD", `"trials": 40,,`, `"trials": "many",`, `"trials`} {
		at := fmt.Sprintf("%s:%d", baselineFile, 1+strings.Count(before, "\n"))
		require.ErrorContains(t, read(strings.Replace(string(good), count, typed, 1)), at, typed)
	}
	require.ErrorContains(t, read(""), baselineFile)
	require.NoError(t, read("\ufeff"+strings.ReplaceAll(string(good), "\n", "\r\n")))
}

func TestAValueOfTheWrongTypeInABaselineHasItsKey(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		`[]`:                          "want an object in the file",
		`{"format": "1"}`:             "want a whole number in `format`",
		`{"format": 1, "cells": 3}`:   ":1: want a list in `cells`",
		`{"format": 1, "cells": [3]}`: "want an object in `cells`",
		`{"format": 1, "run": 3}`:     "want text in quotes in `run`",
		`{"format": 1, "cells": [{"trials": 1.5}]}`:                         "want a whole number in `cells.trials`",
		`{"format": 1, "cells": [{"latency": {"a": {"quantiles_ms": 1}}}]}`: "want text in quotes in `cells.latency.quantiles_ms`",
	} {
		require.NoError(t, os.WriteFile(baselineFile, []byte(text), 0o644))
		_, err := sweep.ReadBaseline(baselineFile)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "unmarshal")
	}
}
