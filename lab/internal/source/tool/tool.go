// Package tool runs the host's own programs, such as git and go.
package tool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
)

// Error is a program that ran and failed.
type Error struct {
	Program string
	Code    int
	Stderr  string
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("%s: exit %d", e.Program, e.Code)
	}
	return e.Program + ": " + e.Stderr
}

// ExitCode is -1 for anything but an Error.
func ExitCode(err error) int {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Code
	}
	return -1
}

// AsBuildFault blames the source for a compiler that ran and failed. Any other error stays as it is.
func AsBuildFault(err error, what string) error {
	if failed, ok := errors.AsType[*Error](err); ok {
		return fault.Buildf("%s:\n%s", what, failed.Stderr)
	}
	return err
}

// Output runs a command that was made with ctx, and gives its stdout.
func Output(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", &Error{Program: cmd.Args[0], Code: exit.ExitCode(), Stderr: strings.TrimSpace(stderr.String())}
	} else if err != nil {
		return "", fmt.Errorf("%s is needed to read %s: %w", cmd.Args[0], cmd.Dir, err)
	}
	return string(stdout), nil
}
