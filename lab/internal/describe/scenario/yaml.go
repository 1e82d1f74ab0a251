package scenario

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/racelab/racelab/lab/internal/bounded"
)

// Limits on one file. Values and bytes are counted with aliases written out.
const (
	maxBytes   = int(bounded.Settings)
	maxDepth   = 32
	maxAliases = 1000
	maxValues  = 20_000
)

// readYAML turns a file into nodes, checks its format, and has use look at them. It gives the first mistake.
func readYAML(filename string, raw []byte, use func(root *node)) (err error) {
	defer catchMistake(&err)
	start := position{filename, 1, 1}
	text := plainText(start, raw)
	r := yamlReader{file: filename, anchors: map[string]ast.Node{}, targets: map[*ast.AliasNode]ast.Node{}}
	tokens := tokenize(text)
	r.checkTokens(tokens)
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		at := r.at(syntax.GetToken())
		at.failf("%s", explainSyntax(at.line, syntax.GetMessage(), text))
	}
	start.check(err)

	var root *node
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			r.at(document.Body.GetToken()).failf("a second document starts here; a file has one")
		}
		root = r.convert(document.Body, "", 0)
	}
	if root == nil {
		start.failf("the file is empty")
	}
	if version := root.get("format"); version != nil {
		checkFormat(version)
	}
	use(root)
	return nil
}

// plainText is a file as UTF-8, with Unix line ends.
func plainText(at position, raw []byte) string {
	if len(raw) > maxBytes {
		at.failf("the file is over the limit of %d MiB", maxBytes>>20)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	at.check(err)
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for i, char := range text {
		switch {
		case char == 0, char == utf8.RuneError && !strings.HasPrefix(text[i:], string(char)):
			at.failf("byte %#02x is not UTF-8 text; save the file as UTF-8", text[i])
		case char == '\n':
			at.line, at.column = at.line+1, 0
		}
		at.column++
	}
	return text
}

func checkFormat(n *node) {
	switch version := read[int](n); {
	case version > format:
		n.failf("format %d is newer than this racelab, which reads format %d; upgrade racelab", version, format)
	case version != format:
		n.failf("unknown format %d; write `format: %d`", version, format)
	}
}

type yamlReader struct {
	file          string
	anchors       map[string]ast.Node
	targets       map[*ast.AliasNode]ast.Node // an anchor's name can be used again, so each alias is looked up once
	inAlias       int
	values, bytes int
}

func (r *yamlReader) at(t *token.Token) position {
	if t == nil || t.Position == nil {
		return position{r.file, 1, 1}
	}
	return position{r.file, t.Position.Line, t.Position.Column}
}

// tokenize stops once it has more tokens than checkTokens lets pass. The lexer takes all of its input at
// once, and hundreds of bytes for each token, so it first gets the starts of a text that could have too many.
func tokenize(text string) token.Tokens {
	const tooMany = 2*maxValues + 100
	marks := 0
	for at, char := range text {
		if !strings.ContainsRune(",:?-[]{}#&*!'\"\n", char) {
			continue
		}
		if marks++; marks%tooMany == 0 {
			if tokens := lexer.Tokenize(text[:at]); len(tokens) > tooMany {
				return tokens
			}
		}
	}
	return lexer.Tokenize(text)
}

// checkTokens applies the limits before the parser runs, whose time grows faster than its input.
func (r *yamlReader) checkTokens(tokens token.Tokens) {
	var brackets, aliases int
	var indents []int
	opens := func(t *token.Token) {
		if brackets == 0 && t != nil {
			outer, _ := slices.BinarySearch(indents, t.Position.Column)
			indents = append(indents[:outer], t.Position.Column)
		}
	}
	for i, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType:
			opens(t)
		case token.MappingValueType:
			opens(t.Prev)
		case token.AliasType:
			aliases++
		case token.CommentType:
			if strings.HasPrefix(t.Value, "{") && t.Prev != nil && t.Prev.Type == token.StringType && t.Prev.Position.Line == t.Position.Line {
				r.at(t).failf("YAML takes `#%s` for a comment; put the word in quotes", strings.Fields(t.Value)[0])
			}
		}
		r.checkLimits(t, brackets+len(indents), i/2)
		if aliases > maxAliases {
			r.at(t).failf("over the limit of %d aliases", maxAliases)
		}
	}
}

func (r *yamlReader) checkLimits(t *token.Token, depth, values int) {
	if values > maxValues || r.bytes > maxBytes {
		r.at(t).failf("over the limit of %d keys and values, or %d MiB, with aliases written out", maxValues, maxBytes>>20)
	}
	if depth > maxDepth {
		r.at(t).failf("nested deeper than the limit of %d levels", maxDepth)
	}
}

func (r *yamlReader) convert(from ast.Node, name string, depth int) *node {
	t := from.GetToken()
	r.values++
	r.checkLimits(t, depth, r.values)
	n := &node{position: r.at(t), name: name, kind: scalar}
	switch from := from.(type) {
	case *ast.AnchorNode:
		value := r.convert(from.Value, name, depth)
		if r.inAlias == 0 {
			r.anchors[from.Name.GetToken().Value] = from.Value
		}
		return value
	case *ast.AliasNode:
		return r.resolve(from, name, depth)
	case *ast.TagNode:
		return r.untag(from, name, depth)
	case *ast.MappingKeyNode:
		return r.convert(from.Value, name, depth)
	case *ast.MappingNode:
		r.fill(n, from.Values, depth)
	case *ast.MappingValueNode:
		r.fill(n, []*ast.MappingValueNode{from}, depth)
	case *ast.SequenceNode:
		n.kind = list
		for _, value := range from.Values {
			n.items = append(n.items, r.convert(value, name, depth+1))
		}
	case *ast.LiteralNode:
		n.text = from.Value.Value
	case *ast.StringNode:
		n.text = from.Value
	default:
		if t.Type == token.ImplicitNullType {
			n.kind = empty
		} else {
			n.text = t.Value
		}
	}
	r.bytes += len(n.text)
	return n
}

func (r *yamlReader) resolve(alias *ast.AliasNode, name string, depth int) *node {
	if r.targets[alias] == nil {
		anchor := alias.Value.GetToken().Value
		if r.targets[alias] = r.anchors[anchor]; r.targets[alias] == nil {
			r.at(alias.GetToken()).failf("no anchor `&%s` ends before this alias; quote text that starts with `*`", anchor)
		}
	}
	r.inAlias++
	defer func() { r.inAlias-- }()
	return r.convert(r.targets[alias], name, depth)
}

func (r *yamlReader) untag(tagged *ast.TagNode, name string, depth int) *node {
	tag := tagged.Start.Value
	if (tag != "!!str" && tag != "!!binary") || tagged.Value == nil {
		r.at(tagged.Start).failf("unknown tag `%s`; quote text that starts with `!`", tag)
	}
	n := r.convert(tagged.Value, name, depth+1)
	if tag == "!!binary" {
		bytes, err := base64.StdEncoding.DecodeString(n.text)
		n.check(err)
		n.text = string(bytes)
	}
	return n
}

func (r *yamlReader) fill(n *node, pairs []*ast.MappingValueNode, depth int) {
	n.kind = mapping
	seen := keyLines{}
	var merged []entry
	for i, pair := range pairs {
		key := r.convert(pair.Key, "", depth+1)
		key.require(key.kind == scalar, "a key")
		if i == 0 {
			n.position = key.position
		}
		seen.add(key.text, key)
		value := r.convert(pair.Value, key.text, depth+1)
		if !pair.Key.IsMergeKey() {
			n.entries = append(n.entries, entry{key, value})
			continue
		}
		for _, source := range value.asList() {
			merged = append(merged, source.asEntries()...)
		}
	}
	for _, e := range merged {
		if _, given := seen[e.key.text]; !given {
			seen.add(e.key.text, e.key)
			n.entries = append(n.entries, e)
		}
	}
}

// keyLines has the line of each key of a mapping, to refuse a second.
type keyLines map[string]int

func (k keyLines) add(word string, key *node) {
	if first, twice := k[word]; twice {
		key.failf("duplicate key `%s`; the first is on line %d", key.text, first)
	}
	k[word] = key.line
}
