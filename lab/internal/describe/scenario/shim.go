package scenario

import (
	"path"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/scenarios"
)

const shimDir = "shims"

// Shim is a shim's file.
type Shim struct {
	wire.Shim
	About string
}

// Shims lists the names of the shims that racelab ships.
func Shims() []string { return shipped(shimDir) }

// LoadShim gives what the agent needs of a shipped shim or a file.
func LoadShim(nameOrPath string) (wire.Shim, error) {
	shim, err := ReadShim(nameOrPath)
	return shim.Shim, err
}

// ReadShim reads a shipped shim or a file.
func ReadShim(nameOrPath string) (Shim, error) {
	var shim Shim
	text, err := shimText(nameOrPath)
	if err != nil {
		return shim, err
	}
	err = readYAML(nameOrPath, text, func(root *node) {
		var varied Varied
		keys{
			"format":     checkFormat,
			"about":      to(&shim.About),
			"program":    with(&shim.Program, readName),
			"subcommand": with(&shim.Subcommand, readFilled),
			"slow":       to(&shim.Slow),
			"late":       to(&shim.Late),
		}.varying(&varied, "slow", "late").read(root)
		shim.SlowText, shim.LateText = varied["slow"], varied["late"]
		if shim.Program == "" {
			root.failf("a shim needs the `program` that it stands in for")
		}
		if len(root.keysAmong("slow", "late")) != 1 {
			root.failf("a shim needs one of `slow` and `late`")
		}
	})
	return shim, err
}

func shimText(nameOrPath string) ([]byte, error) {
	if condition.IsPath(condition.Shim, nameOrPath) {
		file, _ := under(fromCurrent, nameOrPath)
		return bounded.ReadFile(file, bounded.Settings)
	}
	if !slices.Contains(Shims(), nameOrPath) {
		return nil, fault.Inputf("unknown shim `%s` (a file of that name is ./%[1]s)%s", nameOrPath, hint(nameOrPath, Shims()))
	}
	return scenarios.Files.ReadFile(path.Join(shimDir, nameOrPath+extension))
}
