package stack

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestADotInAPackagesNameIsShownAsOne(t *testing.T) {
	assert.Equal(t, "nats.go.(*Conn).flush", Frame{Function: "github.com/nats-io/nats%2ego.(*Conn).flush"}.Name())
}
