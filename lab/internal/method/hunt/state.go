package hunt

import (
	"slices"

	"github.com/racelab/racelab/lab/internal/store"
)

// What a trial leaves in its container, such as a lock file, can fail the trials after it. Any hold
// would then seem to fail them.

// noteOneOffCommand warns of a command that passes only once in a container.
func (h *hunter) noteOneOffCommand() {
	if plain := h.answer.Plain; plain.Trials >= fewestAlways && plain.Failures == plain.Trials-1 && h.unchanged[0].Status == store.Pass {
		h.warnf("Only the first plain trial passed, so a trial may leave files that fail the next. " +
			"--fresh-copy puts the working directory back before each, and $TRIAL_DIR is always empty.")
	}
}

// findsSpoiledContainers runs a lead with next to no hold in the containers where it has just failed.
// If it fails there too, no container is used again after a failure.
func (h *hunter) findsSpoiledContainers(l *lead) bool {
	if h.spoils || h.crowdFails || h.plain[l.test].Failures+tally(h.unheld, l.test).Failures > 0 {
		return false
	}
	const telling = 2
	unheld := oneOfEach(stageSearch, slices.Repeat([]change{l.unheld()}, max(h.width(), telling)))
	failures := func(atOnce int) int {
		return tally(slices.Concat(h.runAll(crowd{size: atOnce}, unheld...)...), l.test).Failures
	}
	if failures(h.width()) < telling {
		return false
	}
	// What was left behind fails a trial that runs alone too, and none in a new container. The trials' own load does neither.
	alone := failures(1)
	h.lab.Retire(PlainCell(h.Options))
	if h.crowdFails = failures(h.width()) > 0; h.crowdFails || alone < telling {
		return false
	}
	h.spoils = true
	h.notef("a failure leaves something behind that fails later trials; taking a new container after each")
	h.warnf("A failed trial leaves something in its container that fails later ones, so the hunt took a new container after each. " +
		"`run` and `compare` do not: give them --fresh-copy, or keep the command's files in $TRIAL_DIR.")
	return true
}
