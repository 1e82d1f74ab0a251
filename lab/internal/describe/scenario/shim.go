package scenario

import (
	"path"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/wire"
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

func checkShimName(name string) error {
	if !slices.Contains(Shims(), name) {
		return fault.Inputf("unknown shim `%s` (a file of that name is ./%[1]s)%s", name, hint(name, Shims()))
	}
	return nil
}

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
	root, err := readYAML(nameOrPath, text)
	if err != nil {
		return shim, err
	}
	err = keys{
		"format":     checkFormat,
		"about":      to(&shim.About),
		"program":    with(&shim.Program, readName),
		"subcommand": with(&shim.Subcommand, readFilled),
		"slow":       to(&shim.Slow),
		"late":       to(&shim.Late),
	}.read(root)
	switch {
	case err != nil:
		return shim, err
	case shim.Program == "":
		return shim, root.errorf("a shim needs the `program` that it stands in for")
	case (shim.Slow == 0) == (shim.Late == 0):
		return shim, root.errorf("a shim needs one of `slow` and `late`")
	}
	return shim, nil
}

func shimText(nameOrPath string) ([]byte, error) {
	if condition.IsPath(condition.Shim, nameOrPath) {
		file, _ := under(fromCurrent, nameOrPath)
		return readFile(file)
	}
	if err := checkShimName(nameOrPath); err != nil {
		return nil, err
	}
	return scenarios.Files.ReadFile(path.Join(shimDir, nameOrPath+extension))
}
