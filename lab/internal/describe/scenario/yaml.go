package scenario

import (
	"encoding/base64"
	"errors"
	"io"
	"os"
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

	"github.com/racelab/racelab/lab/internal/fault"
)

// Limits on one file. Values and bytes are counted with aliases written out.
const (
	maxBytes   = 1 << 20
	maxDepth   = 32
	maxAliases = 1000
	maxValues  = 20_000
)

// readFile reads just enough of an endless file for readYAML to refuse it.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Inputf("%w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, fault.Inputf("%w", err)
	}
	return text, nil
}

// readYAML turns a file into nodes, and checks its format.
func readYAML(filename string, raw []byte) (*node, error) {
	start := position{filename, 1, 1}
	if len(raw) > maxBytes {
		return nil, start.errorf("the file is over the limit of %d MiB", maxBytes>>20)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	if err != nil {
		return nil, start.wrap(err)
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if err := checkCharacters(start, text); err != nil {
		return nil, err
	}

	r := yamlReader{file: filename, anchors: map[string]ast.Node{}, targets: map[*ast.AliasNode]ast.Node{}}
	tokens := lexer.Tokenize(text)
	if err := r.checkTokens(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		return nil, syntaxError(r.at(syntax.GetToken()), syntax.GetMessage(), text)
	} else if err != nil {
		return nil, start.wrap(err)
	}

	var root *node
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			return nil, r.at(document.Body.GetToken()).errorf("a second document starts here; a file holds one")
		}
		if root, err = r.convert(document.Body, "", 0); err != nil {
			return nil, err
		}
	}
	if root == nil {
		return nil, start.errorf("the file is empty")
	}
	return root, checkFormat(root.get("format"))
}

func checkCharacters(at position, text string) error {
	for text != "" {
		char, size := utf8.DecodeRuneInString(text)
		switch {
		case char == utf8.RuneError && size == 1, char == 0:
			return at.errorf("byte %#02x is not UTF-8 text; save the file as UTF-8", text[0])
		case char == '\n':
			at.line, at.column = at.line+1, 0
		}
		at.column++
		text = text[size:]
	}
	return nil
}

func checkFormat(n *node) error {
	if n == nil {
		return nil
	}
	var version int
	if err := decode(n, &version); err != nil {
		return err
	}
	if version > format {
		return n.errorf("format %d is newer than this racelab, which reads format %d; upgrade racelab", version, format)
	}
	if version != format {
		return n.errorf("unknown format %d; write `format: %d`", version, format)
	}
	return nil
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

// checkTokens applies the limits before the parser runs, whose time grows faster than its input.
func (r *yamlReader) checkTokens(tokens token.Tokens) error {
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
				return r.at(t).errorf("YAML takes `#%s` for a comment; put the word in quotes", strings.Fields(t.Value)[0])
			}
		}
		switch {
		case brackets+len(indents) > maxDepth:
			return r.tooDeep(t)
		case aliases > maxAliases:
			return r.at(t).errorf("over the limit of %d aliases", maxAliases)
		case i > 2*maxValues:
			return r.tooMany(t)
		}
	}
	return nil
}

func (r *yamlReader) tooDeep(t *token.Token) error {
	return r.at(t).errorf("nested deeper than the limit of %d levels", maxDepth)
}

func (r *yamlReader) tooMany(t *token.Token) error {
	return r.at(t).errorf("over the limit of %d keys and values, or %d MiB, with aliases written out", maxValues, maxBytes>>20)
}

func (r *yamlReader) convert(from ast.Node, name string, depth int) (*node, error) {
	t := from.GetToken()
	if r.values++; r.values > maxValues || r.bytes > maxBytes {
		return nil, r.tooMany(t)
	}
	if depth > maxDepth {
		return nil, r.tooDeep(t)
	}
	n := &node{position: r.at(t), name: name, kind: scalar}
	switch from := from.(type) {
	case *ast.AnchorNode:
		value, err := r.convert(from.Value, name, depth)
		if r.inAlias == 0 {
			r.anchors[from.Name.GetToken().Value] = from.Value
		}
		return value, err
	case *ast.AliasNode:
		return r.resolve(from, name, depth)
	case *ast.TagNode:
		return r.untag(from, name, depth)
	case *ast.MappingKeyNode:
		return r.convert(from.Value, name, depth)
	case *ast.MappingNode:
		return n, r.fill(n, from.Values, depth)
	case *ast.MappingValueNode:
		return n, r.fill(n, []*ast.MappingValueNode{from}, depth)
	case *ast.SequenceNode:
		n.kind = list
		for _, value := range from.Values {
			item, err := r.convert(value, name, depth+1)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, item)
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
	return n, nil
}

func (r *yamlReader) resolve(alias *ast.AliasNode, name string, depth int) (*node, error) {
	if r.targets[alias] == nil {
		anchor := alias.Value.GetToken().Value
		if r.targets[alias] = r.anchors[anchor]; r.targets[alias] == nil {
			return nil, r.at(alias.GetToken()).errorf("no anchor `&%s` ends before this alias; quote text that starts with `*`", anchor)
		}
	}
	r.inAlias++
	defer func() { r.inAlias-- }()
	return r.convert(r.targets[alias], name, depth)
}

func (r *yamlReader) untag(tagged *ast.TagNode, name string, depth int) (*node, error) {
	tag := tagged.Start.Value
	if (tag != "!!str" && tag != "!!binary") || tagged.Value == nil {
		return nil, r.at(tagged.Start).errorf("unknown tag `%s`; quote text that starts with `!`", tag)
	}
	n, err := r.convert(tagged.Value, name, depth+1)
	if err != nil || tag == "!!str" {
		return n, err
	}
	bytes, err := base64.StdEncoding.DecodeString(n.text)
	n.text = string(bytes)
	return n, n.wrap(err)
}

func (r *yamlReader) fill(n *node, pairs []*ast.MappingValueNode, depth int) error {
	n.kind = mapping
	lines := map[string]int{}
	var merged []entry
	for i, pair := range pairs {
		key, err := r.convert(pair.Key, "", depth+1)
		if err != nil {
			return err
		}
		if key.kind != scalar {
			return key.mismatch("a key")
		}
		if i == 0 {
			n.position = key.position
		}
		if line, twice := lines[key.text]; twice {
			return duplicateKey(key, line)
		}
		lines[key.text] = key.line
		value, err := r.convert(pair.Value, key.text, depth+1)
		if err != nil {
			return err
		}
		if !pair.Key.IsMergeKey() {
			n.entries = append(n.entries, entry{key, value})
			continue
		}
		for _, source := range value.asList() {
			entries, err := source.asEntries()
			if err != nil {
				return err
			}
			merged = append(merged, entries...)
		}
	}
	for _, e := range merged {
		if _, given := lines[e.key.text]; !given {
			lines[e.key.text] = e.key.line
			n.entries = append(n.entries, e)
		}
	}
	return nil
}

func duplicateKey(key *node, firstLine int) error {
	return key.errorf("duplicate key `%s`; the first is on line %d", key.text, firstLine)
}
