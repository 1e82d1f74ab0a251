package trial

import (
	"bytes"
	"math"
	"os"
	"strconv"

	"github.com/racelab/racelab/lab/internal/agent/launch"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// observeGOMAXPROCS notes the processor count that the cell's program starts with, if it is a Go program.
func (l *lab) observeGOMAXPROCS() error {
	if file, err := launch.Find(l.setup.Program, l.path(), wire.WorkDir); err == nil && process.IsGo(file) {
		program, err := os.ReadFile(file)
		l.observed.GOMAXPROCS = gomaxprocs(program, l.env, l.observed)
		return err
	}
	return nil // a missing program is the first trial's to explain
}

var (
	builtInSettings = lazy.Regexp(`^[\w=,.]*`)
	quotaSetting    = lazy.Regexp(`.*\bcontainermaxprocs=(\d)`)
)

// gomaxprocs follows package runtime: a quota counts from Go 1.25, unless GODEBUG or an older go line in go.mod turns that off.
func gomaxprocs(program []byte, env environment, seen wire.Observed) int {
	given, _ := env.get("GOMAXPROCS")
	if count, err := strconv.Atoi(given); err == nil && count > 0 {
		return count
	}
	cores := len(seen.CPUSet)
	if seen.CPUs == nil || !bytes.Contains(program, []byte("containermaxprocs")) {
		return cores
	}
	_, builtIn, _ := bytes.Cut(program, []byte("\nbuild\tDefaultGODEBUG="))
	settings, _ := env.get("GODEBUG")
	if m := quotaSetting().FindStringSubmatch(string(builtInSettings().Find(builtIn)) + "," + settings); m != nil && m[1] == "0" {
		return cores
	}
	return min(cores, max(2, int(math.Ceil(*seen.CPUs))))
}
