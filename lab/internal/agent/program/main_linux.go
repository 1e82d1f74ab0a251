// Command program is racelab's agent. With no arguments it serves the wire protocol on stdin and
// stdout; `job FILE [COUNT [LATENCY]]` runs a file of requests and prints counts. Its other roles are its own helpers.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/hold"
	"github.com/racelab/racelab/lab/internal/agent/shim"
	"github.com/racelab/racelab/lab/internal/agent/trial"
)

// Trials run on the first thread, because that is the one which the kernel interrupts when an
// orphan ends.
func init() { runtime.LockOSThread() }

func main() {
	if hold.Main(os.Args) {
		return
	}
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "racelab agent:", err)
		os.Exit(4)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 0:
		return trial.Serve(os.Stdin, os.Stdout)
	case len(args) == 2 && args[0] == "job":
		return trial.Job(args[1], 0, "", os.Stdout, os.Stderr)
	case (len(args) == 3 || len(args) == 4) && args[0] == "job":
		count, err := strconv.Atoi(args[2])
		if err != nil || count < 1 {
			return fmt.Errorf("the count of trials must be a whole number from 1, not %q", args[2])
		}
		return trial.Job(args[1], count, strings.Join(args[3:], ""), os.Stdout, os.Stderr)
	case len(args) == 1 && args[0] == trial.BusyRole:
		return trial.Busy()
	case len(args) >= 2 && args[0] == shim.Role:
		return shim.Run(args[1], args[2:])
	case len(args) >= 3 && args[0] == shim.LateRole:
		return shim.RunLate(args[1], args[2], args[3:])
	}
	return errors.New("usage: agent [job FILE [COUNT [LATENCY]]]")
}
