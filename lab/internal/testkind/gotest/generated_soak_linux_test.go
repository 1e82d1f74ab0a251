//go:build soak

package gotest

import (
	"fmt"
	"testing"
)

func TestManyGeneratedProgramsKeepTheirMeaning(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { requireSameMeaning(t, 100+seed) })
	}
}
