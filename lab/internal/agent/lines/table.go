// Package lines makes places of the source lines of the JVM's languages and of JavaScript, and counts a trial's
// visits to them. Nothing is rewritten: packages jvm and node hold a line from within its runtime.
package lines

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// A Part is a further place on a line. It begins that place's Text.
type Part string

// The parts. In Node, Whole is the callback or the promise of what the line has started.
const (
	Whole  Part = ""
	Start  Part = "start of "  // the operation itself, or a socket's connection
	Exit   Part = "exit of "   // a child process's or a worker's
	Lambda Part = "lambda in " // a Java lambda that begins on the line
)

// PartOf splits a place's text.
func PartOf(text string) (_ Part, line string) {
	for _, part := range []Part{Start, Exit, Lambda} {
		if rest, found := strings.CutPrefix(text, string(part)); found {
			return part, rest
		}
	}
	return Whole, text
}

// OnJVM tells a file of a language that the JVM runs.
func OnJVM(file string) bool {
	return slices.Contains([]string{".java", ".kt", ".scala", ".groovy", ".clj"}, path.Ext(file))
}

// InNode tells a file of JavaScript or TypeScript.
func InNode(file string) bool {
	return slices.Contains([]string{".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"}, path.Ext(file))
}

// IsRuntime tells the programs that run such files.
func IsRuntime(program string) bool {
	return slices.Contains([]string{"java", "jspawnhelper", "node", "nodejs"}, program)
}

// A larger file, or a longer line, was not written by hand.
const (
	largestFile = 1 << 20
	longestLine = 1000
	longestText = 200
)

// Read gives the places of a project, and the files that they are in. The table is nil if there are none.
func Read(project fs.FS) (*wire.Table, map[string][]byte) {
	table, sources := &wire.Table{Lines: true}, map[string][]byte{}
	// What cannot be read has no places.
	_ = fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && (OnJVM(name) || InNode(name)):
			if info, err := fs.Stat(project, name); err == nil && info.Mode().IsRegular() && info.Size() <= largestFile {
				sources[name], _ = fs.ReadFile(project, name)
				addFile(table, name, string(sources[name]))
			}
		}
		return nil
	})
	if len(table.Statements) == 0 {
		return nil, nil
	}
	table.Index()
	return table, sources
}

// definition begins a function of Python, Rust, JavaScript or Java, or a test that is named by a string.
var definition = lazy.Regexp(`\b(?:def|fn|fun|function) +(\w+)|(?:\b(?:it|test)(?:\.\w+)?\(|@test )['"](.*?)['"]|` +
	`\b(?:void|public|private|protected|static)\b[^=(]* (\w+)\(`)

// Defined is the function or the test that a line begins, if it begins one.
func Defined(line string) (name string, found bool) {
	if m := definition().FindStringSubmatch(line); m != nil {
		return m[1] + m[2] + m[3], true
	}
	return "", false
}

// Indent is the width of a line's margin.
func Indent(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// A scope is a line with the more indented ones below it.
type scope struct {
	indent    int
	function  string
	isFinally bool
}

func addFile(table *wire.Table, file, source string) {
	first, owner := len(table.Statements), ""
	stem := strings.TrimSuffix(path.Base(file), path.Ext(file))
	scopes := []scope{{indent: -1}}
	if OnJVM(file) {
		scopes[0].function = stem
	}
	for i, line := range strings.Split(strings.TrimPrefix(source, "\ufeff"), "\n") {
		text := code(line)
		if name, is := strings.CutPrefix(text, "package "); is {
			owner = strings.TrimSuffix(name, ";")
		}
		if text == "" || strings.HasPrefix(text, "package ") || strings.HasPrefix(text, "import ") {
			continue
		}
		// A closing brace belongs to what it closes.
		closes := text[0] == '}' || text[0] == ')'
		scopes = slices.DeleteFunc(scopes, func(s scope) bool { return s.indent > Indent(line) || s.indent == Indent(line) && !closes })
		own := scopes[len(scopes)-1]
		if strings.Contains(text, "(") {
			if name, found := Defined(text); found && OnJVM(file) {
				own.function = stem + "." + name
			} else if found {
				own.function = name
			}
		}
		for _, s := range placesOn(file, text) {
			s.ID, s.File, s.Line, s.Func, s.Package = len(table.Statements), file, i+1, own.function, owner
			if own.isFinally {
				s.Kind |= wire.KindDeferred
			}
			if isTest().MatchString(file) {
				s.Kind |= wire.KindTest
			}
			table.Statements = append(table.Statements, s)
		}
		scopes = append(scopes, scope{Indent(line), own.function, own.isFinally || strings.Contains(text, "finally")})
	}
	number(table.Statements[first:])
}

var isTest = lazy.Regexp(`(?i)test|spec`)

// code is a line without its comment, and with single spaces.
func code(line string) string {
	text := strings.TrimSpace(line)
	if len(text) > longestLine || strings.HasPrefix(text, "//") || strings.HasPrefix(text, "/*") || strings.HasPrefix(text, "*") {
		return ""
	}
	if before, _, found := strings.Cut(text, " //"); found && (strings.Count(before, `"`)+strings.Count(before, "'")+strings.Count(before, "`"))%2 == 0 {
		text = before
	}
	text = strings.ToValidUTF8(strings.Join(strings.Fields(text), " "), "?")
	if utf8.RuneCountInString(text) > longestText {
		text = string([]rune(text)[:longestText])
	}
	return text
}

// number tells equal texts in one function apart.
func number(statements []wire.Statement) {
	type name struct{ function, text string }
	total, seen := map[name]int{}, map[name]int{}
	for _, s := range statements {
		total[name{s.Func, s.Text}]++
	}
	for i, s := range statements {
		if key := (name{s.Func, s.Text}); total[key] > 1 {
			seen[key]++
			statements[i].Ordinal = seen[key]
		}
	}
}
