package cmdline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/store"
)

func TestACommandUnderARecipeKeepsWhatSetsTheTestUp(t *testing.T) {
	for hunted, want := range map[string]string{
		"hunt -n 9 --budget=1m --json --package jq -- x -n 1": "--package jq -- x -n 1",
		"hunt -n9 race.yaml --arm a":                          "race.yaml",
		"hunt --env PYTHONPATH=src --env=B=2 --env HOME -- x": "--env-from 'my runs/1' --env HOME -- x",
		"hunt --env-from earlier --setup hunt -- x --env A=1": "--env-from 'my runs/1' --setup hunt -- x --env A=1",
	} {
		hunt := &store.Run{Dir: "my runs/1", Manifest: store.Manifest{Command: strings.Fields(hunted)}}
		assert.Equal(t, "racelab run --under r.yaml "+want, Under(hunt, "r.yaml", "run"))
	}
}
