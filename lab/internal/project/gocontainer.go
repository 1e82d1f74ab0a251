package project

import (
	"context"
	"errors"
)

func (c *compiler) compileInContainer(context.Context, []goPackage) error {
	return errors.New("this go test needs cgo, and this machine has no C compiler that links static programs for the engine")
}
