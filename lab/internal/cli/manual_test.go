package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/labtest"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	// typed tells a command from a report's title, which goes on with the run's date.
	typed = regexp.MustCompile(`^racelab \w+ (-|[a-z])`)
)

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob(filepath.Join(labtest.Root(), "docs", "*.md"))
	require.NoError(t, err)
	return append(pages, filepath.Join(labtest.Root(), "README.md"))
}

// manualScripts has the shell blocks of the README and of each page under docs, by the page's name.
// Those of commands.md are usage lines, and the help's examples.
func manualScripts(t *testing.T) map[string]string {
	scripts := map[string]string{}
	for _, page := range manualPages(t) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range codeBlock.FindAllStringSubmatch(string(text), -1) {
			if block[1] == "sh" || block[1] == "" && typed.MatchString(block[2]) && filepath.Base(page) != "commands.md" {
				scripts[filepath.Base(page)] += block[2]
			}
		}
	}
	return scripts
}

func parseScript(t *testing.T, name, script string) *syntax.File {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), name)
	require.NoError(t, err)
	return file
}

// racelabArgs tells whether a command starts racelab, and with which arguments.
func racelabArgs(command []string) (args []string, isRacelab bool) {
	for _, program := range []string{"racelab", "go run ./lab/cmd/racelab"} {
		if n := len(strings.Fields(program)); len(command) >= n && strings.Join(command[:n], " ") == program {
			return command[n:], true
		}
	}
	return nil, false
}

// racelabCalls finds racelab's arguments wherever a script calls it. Every variable stands for 1.
func racelabCalls(t *testing.T, script syntax.Node) (calls [][]string) {
	config := &expand.Config{Env: expand.FuncEnviron(func(name string) string { return map[bool]string{true: " ", false: "1"}[name == "IFS"] })}
	for node := range syntax.Preorder(script) {
		if call, isCall := node.(*syntax.CallExpr); isCall && len(call.Args) > 0 && (call.Args[0].Lit() == "racelab" || call.Args[0].Lit() == "go") {
			words, err := expand.Fields(config, call.Args...)
			require.NoError(t, err)
			if args, isRacelab := racelabArgs(words); isRacelab {
				calls = append(calls, args)
			}
		}
	}
	return calls
}

// parseOnly takes arguments as far as racelab does before a command starts its work.
func parseOnly(args []string) (*cobra.Command, error) {
	cmd, rest, err := new(app).rootCommand().Find(args)
	if err != nil {
		return nil, err
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return nil, err
	}
	return cmd, errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestEveryCommandInTheManualAndTheHelpParses(t *testing.T) {
	scripts := manualScripts(t)
	for commands := new(app).rootCommand().Commands(); len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		scripts[commands[0].CommandPath()+" --help"] = commands[0].Example
	}
	found := 0
	for name, script := range scripts {
		for _, args := range racelabCalls(t, parseScript(t, name, script)) {
			_, err := parseOnly(args)
			require.NoError(t, err, "%s: racelab %q", name, args)
			found++
		}
	}
	assert.Greater(t, found, 50, "the commands were not found")
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	for _, page := range append(manualPages(t), filepath.Join(labtest.Root(), "CHANGELOG.md")) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, found := range link.FindAllStringSubmatch(string(text), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(found[1], filepath.Base(page)))
			if _, err := os.Stat(target); assert.NoError(t, err, page) && found[2] != "" {
				assert.Contains(t, anchors(t, target), found[2], "%s: %s", page, found[0])
			}
		}
	}
}

// anchors names a page's headings as GitHub does.
func anchors(t *testing.T, page string) (names []string) {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(codeBlock.ReplaceAllString(string(text), ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestAMistakeInAManualsCommandIsNoticed(t *testing.T) {
	const script = "racelab rnu\nif true; then X=1 racelab run --nosuch; fi\ngo run ./lab/cmd/racelab run \\\n -n many\nracelab report a b | cat\n"
	calls := racelabCalls(t, parseScript(t, "mistakes", script))
	require.Len(t, calls, 4)
	for _, args := range calls {
		_, err := parseOnly(args)
		assert.Error(t, err, args)
	}
}
