package trial

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// difference is one between a trial and CI that must remain.
type difference struct {
	applies func(*lab) bool
	signs   []string // in a failure's output
	note    string
}

func always(*lab) bool { return true }

var differences = []difference{
	{(*lab).isolated, []string{
		wire.Resolver + ":53", "no route to host", "No route to host", "network is unreachable", "Network is unreachable",
		"Could not resolve host", "Name or service not known", "getaddrinfo ENOTFOUND", "GOPROXY=off",
	}, "A trial has no outside network, which may be why it failed. --network gives it one"},
	{always, []string{"executable file not found in", ": command not found", ": not found\n", "requires cgo"},
		"The image lacks a program, which may be why a trial failed. --package adds one, and --image gives your own image"},
	{func(*lab) bool { return os.Getuid() != 0 }, []string{
		"permission denied", "Permission denied", "operation not permitted", "Operation not permitted", "are you root", "must be root",
	}, "A trial runs as an ordinary user with no sudo, which may be why it failed. --setup runs as root in racelab's image, and --root runs trials so"},
	{func(*lab) bool { return os.Getuid() == 0 }, []string{"expected permission", "expected a permission", "want permission"},
		"These trials run as root, who ignores file permissions, which may be why one failed"},
	{always, []string{"not a git repository"},
		"The copy has no .git, which may be why a trial failed. --setup 'git init -q && git add -A' makes one"},
	{always, []string{"go.mod file not found", "open ../", "stat ../"},
		"The copy lacks what git ignores, and may lack what is above the current directory, which may be why a trial failed. Run racelab from the project's root"},
	{always, []string{"docker.sock", "Cannot connect to the Docker daemon"},
		"A trial cannot reach a container engine, which may be why it failed"},
}

// noteDifferences says where a failure looks like the lab's doing. It counts as a failure all the same.
func (l *lab) noteDifferences(trial *wire.Trial) {
	if trial.Status != wire.Fail && trial.Status != wire.Other {
		return
	}
	// What passing tests logged is no sign.
	texts := []string{cmp.Or(trial.FailureText, string(trial.Output))}
	for _, test := range trial.Tests {
		if test.Failure != nil {
			texts = append(texts, test.Failure.Message)
		}
	}
	text := strings.Join(texts, "\n")
	for _, d := range differences {
		if d.applies(l) && slices.ContainsFunc(d.signs, func(sign string) bool { return strings.Contains(text, sign) }) {
			trial.Warnings = append(trial.Warnings, d.note)
		}
	}
}
