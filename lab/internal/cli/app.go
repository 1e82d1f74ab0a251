// Package cli is racelab's command line: flags, progress, signals and exit codes.
package cli

import (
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

// exitCode ends a command that has already said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }
