package code

import (
	"fmt"
	"go/ast"
	"go/build"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A header is what the rest of a Go file adds to the meaning of its declarations.
type header struct {
	always  []string          // its constraints, what it embeds, and the imports that any declaration may use
	imports map[string]string // the other imports, by name
}

var majorVersion = regexp.MustCompile(`[./]v\d+$`)

func readHeader(name string, file *ast.File) header {
	h := header{always: []string{builtOn(name)}, imports: map[string]string{}}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if comment.Pos() < file.Package && strings.HasPrefix(comment.Text, "//go:") || strings.HasPrefix(comment.Text, "//go:embed ") {
				h.always = append(h.always, comment.Text)
			}
		}
	}
	qualifiers, preamble := map[string]bool{}, ""
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if left, is := node.X.(*ast.Ident); is {
				qualifiers[left.Name] = true
			}
		case *ast.GenDecl:
			preamble += cgoPreamble(node)
		}
	}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		called := path.Base(majorVersion.ReplaceAllString(imported, ""))
		if spec.Name != nil {
			called = spec.Name.Name
		}
		if qualifiers[called] {
			h.imports[called] += imported
		} else if called != "_" { // a dot, or a package that is not named as its directory is
			h.always = append(h.always, imported)
		}
	}
	if preamble != "" {
		h.imports["C"] += preamble
	}
	return h
}

func cgoPreamble(group *ast.GenDecl) string {
	for _, spec := range group.Specs {
		if spec, is := spec.(*ast.ImportSpec); is && spec.Path.Value == `"C"` {
			return group.Doc.Text() + spec.Doc.Text()
		}
	}
	return ""
}

// builtOn is the constraint in a file's name, as far as it concerns a container.
func builtOn(name string) string {
	var allowed []bool
	for _, arch := range []string{"amd64", "arm64"} {
		target := build.Context{GOOS: "linux", GOARCH: arch, OpenFile: func(string) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader("package p")), nil
		}}
		matches, _ := target.MatchFile("", path.Base(name))
		allowed = append(allowed, matches)
	}
	return fmt.Sprint(allowed)
}

// of gives the part that concerns a declaration with those identifiers.
func (h header) of(mentions []string) []string {
	words := slices.Clone(h.always)
	for _, name := range mentions {
		if imported := h.imports[name]; imported != "" {
			words = append(words, imported)
		}
	}
	return words
}
