// Package idle changes Go's runtime, for the build that a search runs, so that it can skip the time in
// which nothing can run. That only speeds the search: no finding rests on it. Package gotest lays
// the files over GOROOT, and package hook switches the skipping on.
package idle

import (
	_ "embed"
	"fmt"
	"go/version"
	"strings"

	"github.com/racelab/racelab/lab/internal/testkind/gotest/library"
)

// Release is the one whose scheduler the changes were written for.
const Release = "go1.26"

var (
	//go:embed runtime.go.txt
	skipping []byte
	//go:embed copy.go.txt
	copying []byte
)

var edits = []library.Edit{
	library.Replace("runtime/proc.go", "findRunnable", "runqget", "racelabRunqget"),
	library.Replace("runtime/proc.go", "findRunnable", "beforeIdle(now, pollUntil)", "racelabIdle(&pollUntil)"),
	library.Replace("runtime/proc.go", "syscall_runtime_BeforeFork", "sigblock", "racelabBeforeFork"),
	library.Replace("runtime/proc.go", "main", "main_main", "racelabMain()"),
	library.Replace("runtime/time_nofake.go", "nanotime", "nanotime1", "racelabNanotime"),
	library.Replace("runtime/time.go", "time_runtimeNow", "time_now", "racelabNow"),
	library.Replace("runtime/debug.go", "GOMAXPROCS", "GOMAXPROCS", "racelabSetProcs"),
}

// Runtime gives the changed files, by path under GOROOT/src. The error says why this Go cannot have them.
func Runtime(goRoot, goVersion string) (map[string][]byte, error) {
	if release, _, _ := strings.Cut(goVersion, " "); version.Lang(release) != Release {
		return nil, fmt.Errorf("racelab can skip idle time only in %s, and this is %s", Release, release)
	}
	files, err := library.Apply(goRoot, edits)
	if err != nil {
		return nil, fmt.Errorf("the runtime of this %s is not the one that racelab knows: %w", goVersion, err)
	}
	files["runtime/racelab.go"], files["runtime/racelab_copy.go"] = skipping, copying
	return files, nil
}
