package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"mvdan.cc/sh/v3/pattern"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
)

const ignoreFile = ".racelabignore"

// rule is one line of an ignore file, in gitignore's syntax.
type rule struct {
	pattern  *regexp.Regexp
	anchored bool // it has a slash, so it matches a path and not a last name
	dirsOnly bool
	keeps    bool // it starts with "!"
	shared   bool // it starts with "!!": what it keeps is the same for every revision
}

var trailingSpaces = regexp.MustCompile(`(^|[^\\]|\\.) +$`)

// parseRules reads the ignore file of the directory named dir.
func parseRules(text, dir string) ([]rule, error) {
	var rules []rule
	for i, line := range strings.Split(text, "\n") {
		glob := trailingSpaces.ReplaceAllString(strings.TrimRight(line, "\r"), "$1")
		if glob == "" || glob[0] == '#' {
			continue
		}
		var r rule
		glob, r.keeps = strings.CutPrefix(glob, "!")
		glob, r.shared = strings.CutPrefix(glob, "!")
		glob, r.dirsOnly = strings.CutSuffix(glob, "/")
		if r.anchored = strings.Contains(glob, "/"); r.anchored {
			glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
			if dir != "." {
				glob = pattern.QuoteMeta(dir, 0) + "/" + glob
			}
		}
		expression, err := pattern.Regexp(glob, pattern.Filenames|pattern.EntireString|pattern.GlobLeadingDot)
		if err == nil {
			r.pattern, err = regexp.Compile(expression)
		}
		if err != nil {
			return nil, fault.Inputf("%s:%d: %q is not a pattern: %w", path.Join(dir, ignoreFile), i+1, line, err)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// keeps gives the verdict of the last rule that matches, or else the one that it was given.
func keeps(rules []rule, name string, isDir, otherwise bool) bool {
	if r := lastMatch(rules, name, isDir); r.pattern != nil {
		return r.keeps
	}
	return otherwise
}

func lastMatch(rules []rule, name string, isDir bool) rule {
	for _, r := range slices.Backward(rules) {
		subject := name
		if !r.anchored {
			subject = path.Base(name)
		}
		if (isDir || !r.dirsOnly) && r.pattern.MatchString(subject) {
			return r
		}
	}
	return rule{}
}

// readRules reads the ignore file of the directory name under the first of roots that has one.
func readRules(roots []string, name string) ([]rule, error) {
	for _, root := range roots {
		dir := filepath.Join(root, name)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			continue
		}
		text, err := readText(filepath.Join(dir, ignoreFile), bounded.Settings)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fault.Inputf("cannot read %s: %w", ignoreFile, err)
		}
		return parseRules(text, name)
	}
	return nil, nil
}

func readText(path string, limit bounded.Limit) (string, error) {
	raw, err := bounded.ReadFile(path, limit)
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

func isIgnored(ctx context.Context, path string) bool {
	_, err := git(ctx, filepath.Dir(path), "check-ignore", "--quiet", "./"+filepath.Base(path))
	return err == nil
}

func splitNUL(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}
