package condition

import (
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
)

// awaitsVariables tells a hold with ${NAME} in the place of a number from one that has it as plain text, in a path.
func awaitsVariables(holds string) bool {
	if !strings.Contains(holds, "${") {
		return false
	}
	_, err := wire.ParseHolds(holds)
	return err != nil
}

// fillHold puts the values of varied variables into the holds, so that a hold's length can be swept.
func (c Condition) fillHold() error {
	written := c[Hold]
	if !awaitsVariables(written) {
		return nil
	}
	filled := written
	for _, axis := range c.Axes() {
		if key, varied := axis.Key(); varied {
			filled = strings.ReplaceAll(filled, "${"+key+"}", c[axis])
		}
	}
	holds, err := wire.ParseHolds(filled)
	if err != nil {
		return fault.Inputf("the hold %s, whose variables come from `vary` or --vary: %w", written, err)
	}
	c[Hold] = wire.FormatHolds(holds)
	return nil
}

// InForce gives the gomaxprocs axis the value of a varied GOMAXPROCS, which overrules it.
func (c Condition) InForce() Condition {
	value, varied := c[Variable("GOMAXPROCS")]
	if !varied || c[GOMAXPROCS] == "" {
		return c
	}
	if count, err := strconv.Atoi(value); err == nil && count > 0 {
		return c.With(GOMAXPROCS, strconv.Itoa(count))
	}
	return c.With(GOMAXPROCS, Plain(GOMAXPROCS))
}
