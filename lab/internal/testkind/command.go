package testkind

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
	"github.com/racelab/racelab/lab/internal/testkind/pytest"
)

var (
	pinVariables = map[pin.Kind]string{pin.HashSeed: "PYTHONHASHSEED", pin.Zone: "TZ", pin.GOGC: "GOGC"}
	pinFlags     = map[pin.Kind]string{pin.Count: "-count=", pin.Shuffle: "-shuffle=", pin.DataRace: "-race"}
)

// Command writes the user's own command for a shell, with only some tests, or all for none, and with what
// stands for some pins. It is "" where nothing does.
func Command(args, tests []string, pins []wire.Pin) string {
	var env, flags []string
	for _, p := range pins {
		switch {
		case pinVariables[p.Kind] != "":
			env = append(env, pinVariables[p.Kind]+"="+cmdline.Words(p.Value)+" ")
		case pinFlags[p.Kind] != "" && gotest.IsCommand(args):
			flags = append(flags, pinFlags[p.Kind]+p.Value)
		default:
			return ""
		}
	}
	switch {
	case len(args) == 0:
		return ""
	case gotest.IsCommand(args):
		args = gotest.Narrowed(args, tests, flags)
	case len(tests) > 0:
		args = pytest.Narrowed(args, tests)
	}
	return strings.Join(slices.Concat(env, []string{cmdline.Words(args...)}), "")
}
