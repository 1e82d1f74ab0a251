package cause

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// variant tells apart the failures of a line that many checks share, since Go prints no caller and no
// row. It is the row of a table, or the call of a helper, whose constants the message has. A random
// value is in no source, so it changes nothing.
func (s *goSite) variant(message string) string {
	if s.rows == nil && len(s.calls) > 0 {
		ofCallers := helperCalls(s.calls[0])
		s.rows = slices.Concat([][]string{nil}, tableRows(s.calls[0]), ofCallers)
		if len(ofCallers) > 0 {
			s.phrases = phrasesOf(s.calls[0].file.pkg)
		}
	}
	variant, most := "", 0
	for _, row := range s.rows {
		name := nameOfRow(row)
		switch score := scoreOf(row, message); {
		case score > most:
			variant, most = name, score
		case score == most && name != variant:
			variant = ""
		}
	}
	if variant != "" {
		return variant
	}
	// A helper such as must(t, err) gets no constant, but the error's own words are in the source too.
	if i := slices.IndexFunc(s.phrases, func(phrase string) bool { return strings.Contains(message, phrase) }); i >= 0 {
		return s.phrases[i]
	}
	return ""
}

// phrasesOf gives the constant parts of the errors that a package makes, longest first.
func phrasesOf(pkg *goPackage) []string {
	const shortest = 4
	var phrases []string
	for _, file := range pkg.files {
		for _, call := range file.calls(file.syntax) {
			if name := types.ExprString(call.Fun); (name == "errors.New" || name == "fmt.Errorf") && len(call.Args) > 0 {
				phrases = append(phrases, wordsOf(call.Args[0])...)
			}
		}
	}
	slices.SortFunc(phrases, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.DeleteFunc(phrases, func(phrase string) bool { return len(phrase) < shortest })
}

func isQuoted(literal string) bool { return strings.HasPrefix(literal, `"`) }

// nameOfRow leaves out the numbers of a row that has words, since one may be a time limit that gets tuned.
func nameOfRow(row []string) string {
	if slices.ContainsFunc(row, isQuoted) {
		row = slices.DeleteFunc(slices.Clone(row), func(literal string) bool { return !isQuoted(literal) })
	}
	return strings.Join(row, ", ")
}

// scoreOf wants one of a row's strings in the message, or else all of its numbers.
func scoreOf(row []string, message string) int {
	score, found, words := 0, 0, false
	for _, literal := range row {
		if text := strings.Trim(literal, `"`); hasWord(message, text) {
			score, found, words = score+len(text), found+1, words || isQuoted(literal)
		}
	}
	if !words && found < len(row) {
		return 0
	}
	return score
}

func hasWord(text, word string) bool {
	isPart := func(b byte) bool { return unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)) }
	for from := 0; word != ""; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(word)
		if (start == 0 || !isPart(text[start-1])) && (end == len(text) || !isPart(text[end])) {
			return true
		}
		from = start + 1
	}
	return false
}

// literalsOf gives strings in double quotes, and numbers.
func literalsOf(expressions ...ast.Expr) []string {
	var literals []string
	for _, expression := range expressions {
		ast.Inspect(expression, func(node ast.Node) bool {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind != token.STRING {
				literals = append(literals, literal.Value)
			} else if ok {
				text, _ := strconv.Unquote(literal.Value) // it has been parsed
				literals = append(literals, `"`+oneLine(text)+`"`)
			}
			_, isCode := node.(*ast.FuncLit)
			return !isCode
		})
	}
	return literals
}

// tableRows gives those of the loops around a call. A subtest has its row in its name already.
func tableRows(call goCall) [][]string {
	var rows [][]string
	for _, node := range slices.Backward(call.around) {
		if outer, ok := node.(*ast.CallExpr); ok && strings.HasSuffix(types.ExprString(outer.Fun), ".Run") {
			break
		}
		loop, ok := node.(*ast.RangeStmt)
		if !ok {
			continue
		}
		var table ast.Node = loop.X
		if name, ok := loop.X.(*ast.Ident); ok {
			table = valueOf(name.Name, call).Node
		}
		if literal, ok := table.(*ast.CompositeLit); ok {
			for _, row := range literal.Elts {
				rows = append(rows, literalsOf(row))
			}
		}
	}
	return rows
}

// helperCalls gives the arguments of each call of the function that a call is in, and the rows of the loops around those.
func helperCalls(call goCall) [][]string {
	name := ""
	var callers []goCall
	for _, node := range call.around {
		switch n := node.(type) {
		case *ast.FuncDecl:
			if name = n.Name.Name; goTestName().MatchString(name) {
				continue
			}
			for _, file := range call.file.pkg.files {
				callers = append(callers, file.calls(file.syntax)...)
			}
		case *ast.AssignStmt:
			if _, ok := n.Rhs[0].(*ast.FuncLit); ok {
				name, callers = types.ExprString(n.Lhs[0]), call.file.calls(call.around[0])
			}
		}
	}
	var rows [][]string
	for _, caller := range callers {
		if _, called := caller.callee(); called == name {
			rows = append(append(rows, literalsOf(caller.Args...)), tableRows(caller)...)
		}
	}
	return rows
}
