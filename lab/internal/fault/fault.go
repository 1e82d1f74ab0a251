// Package fault types errors by whose fault they are. An error of neither kind is the lab's.
package fault

import (
	"errors"
	"fmt"
)

type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

type buildError struct{ error }

func (e buildError) Unwrap() error { return e.error }

// Inputf reports bad arguments or a bad file.
func Inputf(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// Buildf reports that the user's own code or setup command did not build.
func Buildf(format string, args ...any) error { return buildError{fmt.Errorf(format, args...)} }

// IsInput tells whether err came from Inputf.
func IsInput(err error) bool { return errors.As(err, new(inputError)) }

// IsBuild tells whether err came from Buildf.
func IsBuild(err error) bool { return errors.As(err, new(buildError)) }
