// Package cli is racelab's command line: flags, progress, signals and exit codes.
package cli

import (
	"encoding/json"
	"fmt"
	"io"
)

// app is what every command shares.
type app struct {
	out      io.Writer // results
	errOut   io.Writer // progress and warnings
	args     []string
	cacheDir string
}

// print writes a document as text or as JSON.
func (a *app) print(document fmt.Stringer, asJSON bool) error {
	if !asJSON {
		_, err := fmt.Fprint(a.out, document)
		return err
	}
	encoder := json.NewEncoder(a.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// exitCode ends a command that has already said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }
