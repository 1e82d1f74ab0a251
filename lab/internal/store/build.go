package store

import (
	"encoding/json"
	"os"
)

// BuildSuffix ends the name of the file that lies beside a compiled program, and contains its Build.
const BuildSuffix = ".build.json"

// BuildRoot stands in a Build's arguments for the copied directory.
const BuildRoot = "${ROOT}"

// Build is the go command that made a program, so that a bundle can make it again from other files.
type Build struct {
	Dir string `json:"dir"` // from the copied directory
	// Env leaves out the target, and the scenario's own variables, which can be private.
	Env  []string `json:"env"`
	Args []string `json:"args"` // without -o
}

// WriteBeside stores the build next to its program.
func (b Build) WriteBeside(program string) error {
	text, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return os.WriteFile(program+BuildSuffix, text, 0o644)
}
