package scenario

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"mvdan.cc/sh/v3/syntax"
)

// bareVariable matches $NAME, and $$ so that what follows it is not taken for a name.
var bareVariable = regexp.MustCompile(`\$\$|\$([A-Za-z_]\w*)`)

// usualVariables are set in most images.
var usualVariables = []string{"GOMAXPROCS", "HOME", "HOSTNAME", "LANG", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "TMUX_TMPDIR", "USER"}

// checkSlips finds what is well formed and could only go wrong, before it costs a container or counts as a failure.
func checkSlips(root *node, s *Scenario) {
	eachStepKey(root, func(value *node) {
		if value.name == "shell" {
			value.check(checkEnded(value.text))
		}
	})
	checkVariables(root, s)
}

// checkEnded refuses a script that stops in the middle of a quote or a command, whichever shell /bin/sh is.
func checkEnded(script string) (err error) {
	if len(script) > maxCommand {
		return errTooLong
	}
	for _, language := range []syntax.LangVariant{syntax.LangBash, syntax.LangPOSIX} {
		if _, err = syntax.NewParser(syntax.Variant(language)).Parse(strings.NewReader(script), ""); !syntax.IsIncomplete(err) {
			return nil
		}
	}
	return fmt.Errorf("the script ends too early: %w; if it contains ` #`, which starts a comment in YAML, write it under `shell: |`", err)
}

// checkVariables refuses a $NAME that is one slip away from a name that the file or racelab sets.
// Any other may come from the image or a flag, so only the agent can tell that it is unset.
func checkVariables(root *node, s *Scenario) {
	known := slices.Concat(ownVariables, slices.Collect(maps.Keys(s.Env)), s.Public().PrivateEnv)
	for _, m := range s.Matrix {
		for axis := range m {
			if key, varied := axis.Key(); varied {
				known = append(known, key)
			}
		}
	}
	var texts []*node
	eachStepKey(root, func(value *node) {
		switch value.name {
		case "keep":
			known = append(known, value.text)
		case "command", "run", "shell", "connect", "file", "dir", "want", "message":
			texts = append(texts, value)
		}
	})
	slices.Sort(known)
	known = slices.Compact(known)
	comparisons := 100_000 // far more than a file that was typed needs
	for _, text := range texts {
		for _, name := range variablesIn(text) {
			if comparisons -= len(known); comparisons < 0 {
				return
			}
			if slices.Contains(known, name) || slices.Contains(usualVariables, name) {
				continue
			}
			if i := slices.IndexFunc(known, func(meant string) bool { return isSlip(name, meant) }); i >= 0 {
				text.failf("unknown variable `$%s`; did you mean `$%s`? If the image or a flag sets it, write ${%[1]s}", name, known[i])
			}
		}
	}
}

// eachStepKey visits the value of every key in a scenario's steps, at any depth.
func eachStepKey(n *node, visit func(value *node)) {
	for _, item := range n.items {
		eachStepKey(item, visit)
	}
	for _, e := range n.entries {
		switch e.word() {
		case "arms":
			for _, arm := range e.value.entries {
				eachStepKey(arm.value, visit)
			}
		case "before_all", "before_each", "after_each", "steps", "until", "together", "stderr":
			eachStepKey(e.value, visit)
		default:
			visit(e.value)
		}
	}
}

// variablesIn lists the names that a key's text uses without braces.
func variablesIn(text *node) (names []string) {
	written := map[string]bool{}
	for _, match := range bareVariable.FindAllStringSubmatch(text.text, -1) {
		written[match[1]] = true
	}
	switch text.name {
	case "run", "command":
		// In single quotes or after a backslash it is plain text, which the words show.
		words, _ := splitWords(text.text) // it has been read before
		for _, word := range words {
			for _, match := range dollar.FindAllStringSubmatch(string(word), -1) {
				if written[match[2]] {
					names = append(names, match[2])
				}
			}
		}
		return names
	case "shell":
		// A script has variables of its own, and would read a slip in this one as empty.
		maps.DeleteFunc(written, func(name string, _ bool) bool {
			return !isSlip(name, "TRIAL_DIR") || name != strings.ToUpper(name) || strings.Contains(text.text, name+"=")
		})
	}
	return slices.Sorted(maps.Keys(written))
}

// isSlip allows for the wrong case, and for one letter that is added, dropped, wrong or swapped with the next.
func isSlip(typed, meant string) bool {
	const shortest = 4
	if len(typed) < shortest || len(typed) > maxNameLength || len(meant) > maxNameLength {
		return false
	}
	typed, meant = strings.ToUpper(typed), strings.ToUpper(meant)
	if typed != meant && strings.TrimRight(typed, "0123456789") == strings.TrimRight(meant, "0123456789") {
		return false
	}
	for i := 1; i < len(typed); i++ {
		if typed[:i-1]+typed[i:i+1]+typed[i-1:i]+typed[i+1:] == meant {
			return true
		}
	}
	return levenshtein.ComputeDistance(typed, meant) <= 1
}
