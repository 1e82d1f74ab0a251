package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Glob finds the regular files that an absolute pattern fits. A name of ** stands for any number of
// directories, and does not follow links. A file with the pattern's very name is the only match.
func Glob(pattern string) (map[string]fs.FileInfo, error) {
	names := []string{pattern}
	if _, err := os.Stat(pattern); err != nil {
		if names, err = expand(pattern); err != nil {
			return nil, err
		}
	}
	found := map[string]fs.FileInfo{}
	for _, name := range names {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			found[name] = info
		}
	}
	return found, nil
}

func expand(pattern string) ([]string, error) {
	before, after, deep := strings.Cut(pattern, "/**")
	if !deep {
		return filepath.Glob(pattern)
	}
	// As people mean them, a/** is a/**/*, and **.xml is **/*.xml.
	if !strings.HasPrefix(after, "/") {
		after = "/*" + after
	}
	tops, err := filepath.Glob(before)
	if _, bad := filepath.Match(after, ""); err != nil || bad != nil {
		return nil, filepath.ErrBadPattern
	}
	var names []string
	for _, top := range tops {
		// What cannot be read has no match.
		_ = filepath.WalkDir(top+"/", func(name string, entry fs.DirEntry, _ error) error {
			if entry != nil && !entry.IsDir() && fits(strings.Split("**"+after, "/"), namesBelow(top, name)) {
				names = append(names, name)
			}
			return nil
		})
	}
	return names, nil
}

func fits(pattern, names []string) bool {
	if len(pattern) == 0 || len(names) == 0 {
		return len(pattern) == len(names)
	}
	if pattern[0] == "**" {
		return fits(pattern[1:], names) || len(pattern) == 1 || fits(pattern, names[1:])
	}
	matched, _ := filepath.Match(pattern[0], names[0]) // expand has checked it
	return matched && fits(pattern[1:], names[1:])
}

func namesBelow(top, name string) []string {
	below, _ := filepath.Rel(top, name) // both are absolute
	return strings.Split(below, "/")
}
