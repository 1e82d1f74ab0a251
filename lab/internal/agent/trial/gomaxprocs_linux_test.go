package trial

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func TestAQuotaLowersGOMAXPROCSOnlyWhereTheRuntimeHeedsIt(t *testing.T) {
	const recent, oldModule = "..containermaxprocs..", "containermaxprocs\nbuild\tDefaultGODEBUG=a=1,containermaxprocs=0,b=0\n"
	for _, c := range []struct {
		program, env string
		quota        float64
		want         int
	}{
		{recent, "", 0.5, 2}, {recent, "", 2.5, 3}, {recent, "", 20, 8}, {recent, "GOMAXPROCS=5", 1, 5},
		{recent, "GODEBUG=containermaxprocs=0", 1, 8}, {"before 1.25", "", 1, 8},
		{oldModule, "", 1, 8}, {oldModule, "GODEBUG=containermaxprocs=1", 1, 2},
	} {
		assert.Equal(t, c.want, gomaxprocs([]byte(c.program), environment{c.env}, wire.Observed{CPUSet: make([]int, 8), CPUs: &c.quota}), "%+v", c)
	}
}
