package suite

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/method/suite/cilog"
)

func TestALogsFlagsAreAddedUnlessTheCommandHasItsOwn(t *testing.T) {
	for command, want := range map[string]string{
		"go test ./...":                  "go test -race -shuffle=7 ./...",
		"go test -C sub -shuffle on .":   "go test -C sub -race -shuffle=7 .",
		"go test -race -shuffle=on .":    "go test -shuffle=7 -race .",
		"go test -race -shuffle=3 ./...": "go test -race -shuffle=3 ./...",
	} {
		written := scenario.ForCommand(strings.Fields(command))
		taken := takeSettings(written, cilog.Settings{Race: true, Shuffle: "7"})
		assert.Equal(t, want, strings.Join(written.Arms[0].Steps[0].Args, " "))
		assert.Equal(t, want != command, len(taken) > 0, command)
	}
}
