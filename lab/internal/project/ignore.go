package project

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/racelab/racelab/lab/internal/fault"
)

const ignoreFile = ".racelabignore"

// rule is one line of an ignore file. The library's pattern also matches all that lies below a
// match, so that "!src" would bring back src/a.log after "*.log". Git's does not, hence the rest.
type rule struct {
	pattern  gitignore.Pattern
	base     int  // how deep the ignore file's directory lies
	anchored bool // it has a slash, so it matches a path and not a name
	depth    int  // how many names an anchored pattern matches; 0 for any number
}

func parseRules(text string, base int) []rule {
	var rules []rule
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if strings.TrimSpace(line) == "" || line[0] == '#' {
			continue
		}
		body := strings.TrimSuffix(strings.TrimRight(strings.TrimPrefix(line, "!"), " "), "/")
		r := rule{pattern: gitignore.ParsePattern(line, nil), base: base, anchored: strings.Contains(body, "/")}
		if !strings.Contains(body, "**") {
			r.depth = strings.Count(strings.TrimPrefix(body, "/"), "/") + 1
		}
		rules = append(rules, r)
	}
	return rules
}

// judge gives the verdict of the last rule that matches.
func judge(rules []rule, name string, isDir bool) gitignore.MatchResult {
	if len(rules) == 0 {
		return gitignore.NoMatch
	}
	parts := strings.Split(name, "/")
	for _, r := range slices.Backward(rules) {
		names := parts[r.base:]
		if !r.anchored {
			names = names[len(names)-1:]
		} else if r.depth != 0 && r.depth != len(names) {
			continue
		}
		if result := r.pattern.Match(names, isDir); result != gitignore.NoMatch {
			return result
		}
	}
	return gitignore.NoMatch
}

// readRules reads the ignore file of the directory name under the first of roots that has one.
func readRules(roots []string, name string) ([]rule, error) {
	for _, root := range roots {
		dir := filepath.Join(root, name)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			continue
		}
		text, err := readText(filepath.Join(dir, ignoreFile))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fault.Inputf("cannot read %s: %w", ignoreFile, err)
		}
		base := 0
		if name != "." {
			base = strings.Count(name, "/") + 1
		}
		return parseRules(text, base), nil
	}
	return nil, nil
}

func readText(path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	return text, err
}

// gitIgnored lists what git ignores in the directory name under root. A tracked file is never ignored.
func gitIgnored(ctx context.Context, root, name string) ([]string, error) {
	out, err := git(ctx, filepath.Join(root, name), "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	var names []string
	for _, ignored := range splitNUL(out) {
		names = append(names, path.Join(name, ignored))
	}
	return names, err
}

func splitNUL(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}
