package evidence

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/plan"
	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/rig"
)

// rerun finds pytest's count of reruns, which make a pass a masked failure.
const rerun = `\b[1-9]\d* reruns?\b.* in \d`

// work is what happens in one cell's container.
type work struct {
	setup wire.Setup
	block wire.Block
}

func workOf(cell *plan.Cell, store record.Store, trials int) (w work, err error) {
	var archives map[string]string
	if w.setup, archives, err = rig.Setup(cell, store); err != nil {
		return w, err
	}
	for i, layer := range w.setup.Layers {
		w.setup.Layers[i].Archive = record.OpenStore(insideBundle).Path(archives[path.Base(layer.Archive)])
	}
	if w.block, err = (plan.Block{Cell: cell, Count: trials}).Request(); err != nil {
		return w, err
	}
	w.setup.Filtered = len(w.block.Holds) > 0
	if match := cell.Subject.Scenario.Match; match != "" {
		w.block.Match = "(?m)" + match
	}
	if cell.Subject.Stored.Files != "" && cell.Subject.Stored.Programs == "" {
		w.block.Masked = rerun
	}
	return w, nil
}

// beyondShell says why the cell needs the agent, or "".
func (w work) beyondShell(cell *plan.Cell) string {
	switch {
	case len(w.block.Holds) > 0:
		return "a shell cannot hold a system call"
	case w.block.FailOnLeftovers:
		return "a shell cannot tell a leftover from a process that is only exiting"
	case cell.Condition.Image() != "":
		return "the image need not have a shell"
	}
	return beyondShell(slices.Concat(w.setup.BeforeAll, w.block.BeforeEach, w.block.Steps, w.block.AfterEach))
}

// script is the cell's own part in bash, for the loop in the template.
func (w work) script() []string {
	lines := []string{"export PATH=" + wire.BinDir + ":" + wire.TmuxDir + `:"$PATH" {TMPDIR,TMUX_TMPDIR}=` + wire.TrialRoot}
	for _, entry := range w.setup.Env {
		lines = append(lines, "export "+bashWord(entry))
	}
	for _, layer := range w.setup.Layers {
		lines = append(lines, fmt.Sprintf("mkdir -p %s && tar -xf %s -C %[1]s || exit", layer.Into, layer.Archive))
	}
	lines = append(lines, shimLines(w.setup.Shim)...)
	if before := shellSteps(w.setup.BeforeAll, "exit", w.setup.Timeout); len(before) > 0 {
		lines = append(append(lines, function("before_all", before)...), "before_all >/dev/null")
	}
	if w.block.Load > 0 {
		lines = append(lines, fmt.Sprintf("for _ in $(seq %d); do while :; do :; done & done", w.block.Load))
	}
	if w.block.Beside != "" {
		lines = append(lines, "while :; do sh -c "+bashWord(w.block.Beside)+"; done </dev/null >/dev/null 2>&1 &")
	}

	var trial []string
	if w.setup.FreshCopy {
		lines = append(lines, "cp -a /work /pristine")
		trial = append(trial, "find /work -mindepth 1 -delete; cp -a /pristine/. /work")
	}
	if after := shellSteps(w.block.AfterEach, spoilTrial, w.block.Timeout); len(after) > 0 {
		lines = append(lines, function("after_each", after)...)
		trial = append(trial, "trap after_each EXIT")
	}
	trial = slices.Concat(trial, shellSteps(w.block.BeforeEach, spoilTrial, w.block.Timeout), shellSteps(w.block.Steps, failTrial, w.block.Timeout))
	if slices.ContainsFunc(w.block.Steps, func(s wire.Step) bool { return s.KeepGoing || s.Otherwise != "" }) {
		trial = append(trial, `exit "${failed:-0}"`)
	}

	isFailure := "(($1))"
	if w.block.Masked != "" {
		isFailure += " || grep -aPq " + bashWord(w.block.Masked) + " /trial/output"
	}
	if w.block.Match != "" {
		isFailure += " && grep -Pzq -e " + bashWord(w.block.Match) + " /trial/output"
	}
	return slices.Concat(lines, function("trial", trial), []string{"is_failure() { " + isFailure + "; }", "repeat " + seconds(w.block.Timeout)})
}

func function(name string, body []string) []string {
	lines := []string{name + "() {"}
	for _, line := range body {
		lines = append(lines, "\t"+line)
	}
	return append(lines, "}")
}

func shimLines(shim *wire.Shim) []string {
	if shim == nil {
		return nil
	}
	effect := "sleep " + seconds(shim.Slow)
	if shim.Late > 0 {
		effect = fmt.Sprintf(`{ (sleep %s; exec "$REAL" "$@") >/dev/null 2>&1 & exit; }`, seconds(shim.Late))
	}
	if shim.Subcommand != "" {
		effect = fmt.Sprintf(`for arg; do [ "$arg" != "$SUBCOMMAND" ] || %s; done`, effect)
	}
	program := bashWord(shim.Program)
	return []string{
		fmt.Sprintf("export REAL=$(type -P %s) SUBCOMMAND=%s PATH=/shim:$PATH", program, bashWord(shim.Subcommand)),
		fmt.Sprintf(`mkdir /shim; printf '%%s\n' '#!/bin/sh' '%s' 'exec "$REAL" "$@"' >/shim/%s; chmod +x /shim/*`, effect, program),
	}
}

// agentOptions give an image's user, who need not be root, the places that the agent writes to.
func agentOptions(cell *plan.Cell) []string {
	options := []string{"--tmpfs " + wire.LabDir + ":exec,mode=1777"}
	if cell.Condition.Image() != "" && cell.Subject.Scenario.Setup == "" {
		options = append(options, "--tmpfs "+wire.WorkDir+":exec,mode=1777")
	}
	return options
}

// writeJob stores a job, and with the first one the agent and its source.
func (b *bundle) writeJob(ctx context.Context, name string, w work, arch string) error {
	if err := b.render(name, func(out io.Writer) error {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(wire.Request{Setup: &w.setup}); err != nil {
			return err
		}
		return encoder.Encode(wire.Request{Block: &w.block})
	}); err != nil {
		return err
	}
	source := filepath.Join(b.dir, "agent", "source")
	if _, err := os.Stat(source); err == nil {
		return nil
	}
	built, err := b.Agent(ctx, arch)
	if err != nil {
		return err
	}
	program, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	if err := b.write("agent/agent", program, 0o755); err != nil {
		return err
	}
	if err := os.CopyFS(source, agent.Source()); err != nil {
		return err
	}
	return b.write("agent/README", []byte(strings.Join([]string{
		"agent runs the job files beside it, in which times are nanoseconds. It is built for linux/" + arch + ".",
		"To build it yourself, or for another architecture, run this in source/:",
		"", "    CGO_ENABLED=0 GOOS=linux go build -o ../agent ./" + agent.MainPackage, "",
	}, "\n")), 0o644)
}
