package view

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

func TestFailuresAtTheLimitAreToldFromEarlyOnes(t *testing.T) {
	ended := func(e summary.Ended) string { return endedSentence(summary.EndedOver([]summary.Cell{{Ended: &e}})) }
	assert.Contains(t, ended(summary.Ended{Early: 30, SlowestEarlyMS: new(390.0), LimitMS: 30_000}), "early, within 390 ms of the 30 s")
	assert.Contains(t, ended(summary.Ended{AtLimit: 3}), "Every failure ended at a time limit")
	assert.NotContains(t, ended(summary.Ended{Early: 1, SlowestEarlyMS: new(29_000.0), LimitMS: 30_000}), "early")
}
