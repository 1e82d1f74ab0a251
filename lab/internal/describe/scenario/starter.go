package scenario

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
)

// guide explains the keys of a starter file, in the order in which it shows them.
var guide = []struct{ key, says, example string }{
	{"format", "", ""},
	{"name", "", ""},
	{"command", "A trial fails when this exits with anything but 0. A list is exact; for more than one\ncommand, or for checks and timing, write `steps` in its place.", ""},
	{"expect", "What sets the exit code: passes, fails, any, {at_most: 5%} or {at_least: 90%}.", "passes"},
	{"matrix", "Every combination runs. The axes: image, tmux, cpus, cores, gomaxprocs, load, shim, hold, vary.", "{cpus: [none, 0.5], load: [0, 4]}"},
	{"trials", "Trials of each combination.", "20"},
	{"timeout", "A trial that takes longer is the outcome `timeout`.", "1m"},
	{"files", "What is copied into the container, as the working directory: a path from this file, or none.", "."},
	{"max_copy", "The limit on that copy's size.", "2GiB"},
	{"fresh_copy", "Give each trial a fresh copy.", "true"},
	{"hold_in", "Go dependencies whose statements can be held too.", "[golang.org/x/sync/errgroup]"},
	{"package", "Debian packages to add to the image.", "[python3-pytest]"},
	{"setup", "Runs once on the copy, with network, and is cached until its inputs change.", "make"},
	{"env", "Environment variables. Their values are part of any evidence that you post.", "{TZ: UTC}"},
	{"private_env", "KEY=VALUE, or KEY for your own environment's value. Evidence keeps only the keys.", "[API_TOKEN]"},
	{"beside", "A shell command that keeps running as load.", "./rest-of-the-suite.sh"},
	{"network", "Trials have no way out, unless this is true.", "true"},
	{"root", "Trials run as an ordinary user, unless this is true.", "true"},
	{"memory", "A container's memory limit.", "4GiB"},
	{"processes", "A container's limit on processes and threads.", "2048"},
	{"temp_size", "The size of $TRIAL_DIR, and the most that trials may write outside it.", "1GiB"},
	{"match", "Count only failures that match this regular expression, and show others apart.", "connection refused"},
	{"read_junit", "Read each test's result from the JUnit XML that the command writes.", "report.xml"},
	{"fail_on_leftovers", "Fail a trial that leaves a process running.", "true"},
	{"trust_exit_code", "Pass a trial that exits 0 although a test in it failed.", "true"},
}

// Starter is Encode for a person to go on from: keys are explained, and unused ones shown as comments.
func (s *Scenario) Starter() string {
	lines := []string{"# A racelab scenario. Every key is described in racelab's docs/scenarios.md."}
	left := s.node().entries
	for _, g := range guide {
		if g.says != "" {
			lines = append(lines, "", "# "+strings.ReplaceAll(g.says, "\n", "\n# "))
		}
		if i := slices.IndexFunc(left, func(e entry) bool { return e.key.text == g.key }); i >= 0 {
			lines = append(lines, left[i].lines()...)
			left = slices.Delete(left, i, i+1)
		} else if g.example != "" {
			lines = append(lines, "#"+g.key+": "+g.example)
		}
	}
	lines = append(lines, (&node{entries: left}).lines()...)
	return strings.Join(lines, "\n") + "\n"
}

// WriteStarter saves Starter. It never overwrites, and leaves no file that a run would refuse.
func (s *Scenario) WriteStarter(path, cacheDir string) error {
	s, err := s.MovedTo(filepath.Dir(path), cacheDir)
	if err != nil {
		return err
	}
	s.Name = NameFor(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fault.Inputf("%s exists, and init never overwrites; name another file", path)
	} else if err != nil {
		return fault.Inputf("%w", err)
	}
	_, err = file.WriteString(s.Starter())
	if err = errors.Join(err, file.Close()); err == nil {
		_, err = Load(path, cacheDir)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("wrote nothing, since it would be refused: %w", err), os.Remove(path))
	}
	return nil
}
