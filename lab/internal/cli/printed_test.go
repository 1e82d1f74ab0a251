package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/labtest"
)

// printed finds a command between backticks, or on a line of its own after a blank line or an indent.
var printed = regexp.MustCompile("`(racelab [a-z][^`\\n]*)`|(?m:^ +(racelab [a-z].*)$)")

// parses compares a line with the real commands and flags.
func parses(t *testing.T, where, line string) {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	require.NoError(t, err, where)
	args, err := expand.Fields(nil, file.Stmts[0].Cmd.(*syntax.CallExpr).Args...)
	require.NoError(t, err, where)
	root := new(app).rootCommand()
	cmd, rest, err := root.Find(args[1:])
	if assert.NoError(t, err, "%s: %s", where, line) {
		assert.NoError(t, cmd.ParseFlags(rest), "%s: %s", where, line)
	}
}

func walk(t *testing.T, dir string, visit func(path string)) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(filepath.Join(labtest.Root(), dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit(path)
		}
		return err
	}))
}

// texts calls visit with every string in racelab's own source.
func texts(t *testing.T, visit func(path, text string)) {
	walk(t, "lab/internal", func(path string) {
		if filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata") {
			return
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		ast.Inspect(file, func(node ast.Node) bool {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, err := strconv.Unquote(literal.Value)
				require.NoError(t, err)
				visit(path, text)
			}
			return true
		})
	})
}

func TestEveryCommandInAMessageOrAReportParses(t *testing.T) {
	count := 0
	check := func(path, text string) {
		for _, match := range printed.FindAllStringSubmatch(text, -1) {
			assert.NotRegexp(t, `%[\[sqv]`, match[0], "%s: write a command that has a user's words with package cmdline", path)
			parses(t, path, match[1]+match[2])
			count++
		}
	}
	texts(t, check)
	walk(t, "lab/e2e/released/testdata/golden", func(path string) {
		if filepath.Ext(path) == ".txt" {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			check(path, string(text))
		}
	})
	assert.Greater(t, count, 40)
}

func TestEveryFlagThatASentenceRecommendsExists(t *testing.T) {
	known := map[string]bool{"--help": true}
	for _, cmd := range append(new(app).rootCommand().Commands(), new(app).imagesCommand().Commands()...) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { known["--"+flag.Name] = true })
	}
	recommended := regexp.MustCompile(`(?i)\b(?:add|give|raise|lower|use|try|with|see|leave out|widen|or) (--[a-z][a-z-]+)`)
	texts(t, func(path, text string) {
		// These speak of other programs' flags.
		if strings.Contains(path, "/testkind/") || strings.Contains(path, "/testresult/") {
			return
		}
		for _, match := range recommended.FindAllStringSubmatch(text, -1) {
			assert.True(t, known[match[1]], "%s recommends %s", path, match[1])
		}
	})
}

func named(t *testing.T, name string) *cobra.Command {
	t.Helper()
	cmd, _, err := new(app).rootCommand().Find([]string{name})
	require.NoError(t, err)
	return cmd
}

func TestEveryCommandThatPrintsAReportTakesTheFormatThatReportsRecommend(t *testing.T) {
	for _, name := range []string{"run", "hunt", "compare", "bisect", "sweep", "merge", "report", "history"} {
		assert.NoError(t, named(t, name).ParseFlags([]string{"--format", "json"}), name)
	}
}

func TestEachFlagOfHuntIsDroppedUnderItsRecipeOrTakenThere(t *testing.T) {
	others := []*cobra.Command{named(t, "run"), named(t, "compare")}
	named(t, "hunt").Flags().VisitAll(func(flag *pflag.Flag) {
		if takesValue, dropped := cmdline.HuntOnly["--"+flag.Name]; dropped {
			assert.Equal(t, flag.NoOptDefVal == "", takesValue, flag.Name)
			return
		}
		lacks := slices.ContainsFunc(others, func(cmd *cobra.Command) bool { return cmd.Flags().Lookup(flag.Name) == nil })
		assert.False(t, lacks, "add --%s to cmdline.HuntOnly", flag.Name)
	})
}
