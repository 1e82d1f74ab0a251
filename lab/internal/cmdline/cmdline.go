// Package cmdline writes the commands that racelab prints, so that each runs when it is pasted.
package cmdline

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/store"
)

// Line writes a racelab command.
func Line(args ...string) string { return Words(append([]string{"racelab"}, args...)...) }

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Words writes a command so that a shell reads back the same arguments.
func Words(args ...string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		word, err := syntax.Quote(arg, syntax.LangBash)
		if err != nil || bareWord.MatchString(arg) { // only a NUL cannot be quoted, and no argument contains one
			word = arg
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}

// HuntOnly lists the flags of hunt that a command under its recipe must not have, and whether each takes a value.
var HuntOnly = map[string]bool{
	"--budget": true, "--max-hold": true, "--trials": true, "--seed": true, "--under": true, "--hold": true,
	"--out": true, "--arm": true, "--format": true, "--json": false,
	"--like": true, "--changed": true, "--accepted": true, "--ignore-over": true, "--shard": true, "--anew": false,
}

// Under writes a command that runs what a hunt ran, under one of its recipes. Values given with --env may be
// secrets, so it does not show them: it takes them from the stored run.
func Under(hunt *store.Run, recipe string, head ...string) string {
	args := hunt.Manifest.Command
	dash := slices.Index(args, "--")
	if dash < 0 {
		dash = len(args)
	}
	var kept, envFrom []string
	for i, seenHunt := 0, false; i < dash; i++ {
		name, value, joined := strings.Cut(args[i], "=")
		if strings.HasPrefix(name, "-n") {
			name, joined = "--trials", len(args[i]) > len("-n")
		}
		takesValue, dropped := HuntOnly[name]
		if (takesValue || name == "--env" || name == "--env-from") && !joined && i+1 < dash {
			i++
			value = args[i]
		}
		switch {
		case name == "hunt" && !seenHunt:
			seenHunt = true
		case name == "--env-from" || name == "--env" && strings.Contains(value, "="):
			envFrom = []string{"--env-from", hunt.Dir}
		case name == "--env":
			kept = append(kept, name, value)
		case !dropped:
			kept = append(kept, args[i])
		}
	}
	return Line(slices.Concat(head, []string{"--under", recipe}, envFrom, kept, args[dash:])...)
}
