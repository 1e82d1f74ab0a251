package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
)

// What `files` can say, beside a path from the scenario's directory.
const (
	noFiles     = "none"
	fromCurrent = "$PWD"
	fromBuiltin = "$BUILTIN"
)

// Load reads a built-in scenario or a file. Paths on its axes are then from the current directory.
func Load(nameOrPath, cacheDir string) (*Scenario, error) {
	s, _, err := LoadWithText(nameOrPath, cacheDir)
	return s, err
}

// LoadWithText also gives the file's text, if it was read, since a pipe cannot be read again.
func LoadWithText(nameOrPath, cacheDir string) (*Scenario, []byte, error) {
	path := nameOrPath
	if slices.Contains(builtins(), nameOrPath) {
		dir, err := unpackBuiltins(cacheDir)
		if err != nil {
			return nil, nil, err
		}
		path = filepath.Join(dir, nameOrPath+extension)
	}
	text, err := bounded.ReadFile(path, bounded.Settings)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(path, "./") {
		return nil, nil, fault.Inputf("`%s` is neither a file nor a built-in scenario%s", path, hint(path, builtins()))
	} else if err != nil {
		return nil, nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, nil, err
	}
	s, err := reader{dir}.parse(path, text)
	return s, text, err
}

// LoadAll loads each built-in scenario or file, and refuses two of one name.
func LoadAll(namesOrPaths []string, cacheDir string) ([]*Scenario, error) {
	var loaded []*Scenario
	for _, name := range namesOrPaths {
		one, err := Load(name, cacheDir)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(loaded, func(s *Scenario) bool { return s.Name == one.Name }) {
			return nil, fault.Inputf("two scenarios are named %s, so their cells could not be told apart; change `name` in %s", one.Name, name)
		}
		loaded = append(loaded, one)
	}
	return loaded, nil
}

// under gives the rest of a path that starts at root.
func under(root, path string) (string, bool) {
	if path == root {
		return ".", true
	}
	return strings.CutPrefix(path, root+"/")
}

// FilesDir is the absolute path of the directory to copy, or "" for none.
func (s *Scenario) FilesDir(cacheDir string) (string, error) {
	if s.Files == noFiles {
		return "", nil
	}
	base, path := s.Dir, s.Files
	if rest, ok := under(fromCurrent, path); ok {
		base, path = ".", rest
	} else if rest, ok := under(fromBuiltin, path); ok {
		dir, err := unpackBuiltins(cacheDir)
		if err != nil {
			return "", err
		}
		base, path = dir, rest
	}
	dir, err := filepath.Abs(join(base, path))
	if err == nil && !isDir(dir) {
		return "", fault.Inputf("`files` names %s, which is not a directory", dir)
	}
	return dir, err
}

func join(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

// relative gives the way from dir to path. Either may start at the current directory.
func relative(dir, path string) (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.Rel(join(here, dir), join(here, path))
}

// locate checks a shim's name, and restates a path on an axis from the current directory.
func (r reader) locate(axis condition.Axis, value string) (string, error) {
	if !condition.IsPath(axis, value) {
		return value, CheckExists(axis, value)
	}
	if r.dir == "" {
		return value, nil
	}
	path, current := under(fromCurrent, value)
	if !current {
		path = join(r.dir, value)
	}
	path, err := relative(".", path)
	if err != nil {
		return "", err
	}
	if value, err = condition.Parse(axis, "./"+path); err != nil {
		return "", err
	}
	return value, CheckExists(axis, value)
}

// CheckExists looks for the shim or the source that a value of an axis names, from the current directory.
func CheckExists(axis condition.Axis, value string) (err error) {
	if axis == condition.Shim && value != condition.Plain(axis) {
		_, err = LoadShim(value)
	} else if condition.IsPath(axis, value) {
		if _, err = os.Stat(value); err != nil {
			err = fmt.Errorf("`%s` is not a pinned version, `system`, or a source that exists: %w", value, err)
		}
	}
	return err
}

// checkFiles looks for the directories that a scenario names beside itself.
func (r reader) checkFiles(n *node, s *Scenario) {
	programs := cmp.Or(n.get("programs"), &node{}).entries
	for _, e := range programs {
		if s.Files == noFiles || !filepath.IsLocal(e.value.text) {
			e.value.failf("a program's directory must be inside `files`")
		}
	}
	if r.dir == "" || s.Files == noFiles || strings.HasPrefix(s.Files, fromCurrent) || strings.HasPrefix(s.Files, fromBuiltin) {
		return
	}
	dir, err := s.FilesDir("")
	cmp.Or(n.get("files"), n).check(err)
	for _, e := range programs {
		if source := filepath.Join(dir, e.value.text); !isDir(source) {
			e.value.failf("%s is not a directory; name the directory of a Go main package", source)
		}
	}
}

// Portable copies s with its paths restated from $PWD or $BUILTIN, so that it can be saved anywhere.
func (s *Scenario) Portable(cacheDir string) (*Scenario, error) {
	builtin, err := builtinDir(cacheDir)
	if err != nil {
		return nil, err
	}
	return s.restated(cacheDir, func(path string) (string, error) {
		if rest, ok := under(builtin, path); ok && isDir(path) { // only `files` knows $BUILTIN
			return rooted(fromBuiltin, rest), nil
		}
		path, err := relative(".", path)
		return rooted(fromCurrent, path), err
	})
}

// MovedTo copies s with its paths restated from dir, for a file that stays with its project.
func (s *Scenario) MovedTo(dir, cacheDir string) (*Scenario, error) {
	moved, err := s.restated(cacheDir, func(path string) (string, error) { return relative(dir, path) })
	if err == nil {
		moved.Dir, err = filepath.Abs(dir)
	}
	return moved, err
}

// Rebased copies a portable s, for a file that lies beside dir, which is a copy of s's files.
func (s *Scenario) Rebased(dir string) *Scenario {
	files, _ := under(fromCurrent, s.Files)
	s = s.Clone()
	s.Files = noFiles
	// Without files to find, only restate could fail.
	s, _ = s.restated("", func(path string) (string, error) {
		if inside, err := filepath.Rel(files, path); err == nil && filepath.IsLocal(inside) {
			return filepath.Join(dir, inside), nil
		}
		return rooted(fromCurrent, path), nil
	})
	s.Files = dir
	return s
}

// restated copies s and changes every path in it. It gives restate absolute paths, or ones from the current directory.
func (s *Scenario) restated(cacheDir string, restate func(string) (string, error)) (*Scenario, error) {
	s = s.Clone()
	files, err := s.FilesDir(cacheDir)
	if err == nil && files != "" {
		s.Files, err = restate(files)
	}
	matrices := slices.Clone(s.Matrix)
	for _, arm := range s.Arms {
		for _, e := range arm.Expect {
			matrices = append(matrices, e.When)
		}
	}
	for _, m := range matrices {
		err = cmp.Or(err, restateAxes(m, func(value string) (string, error) {
			path, _ := under(fromCurrent, value)
			return restate(path)
		}))
	}
	return s, err
}

func restateAxes(m condition.Matrix, restate func(string) (string, error)) error {
	for axis, values := range m {
		for i, value := range values {
			if !condition.IsPath(axis, value) {
				continue
			}
			path, err := restate(value)
			if err != nil {
				return err
			}
			if values[i] = path; !condition.IsPath(axis, path) {
				values[i] = "./" + path
			}
		}
	}
	return nil
}

// rooted is not filepath.Join, in which a leading .. would cancel the root.
func rooted(root, path string) string {
	if path == "." {
		return root
	}
	return root + "/" + path
}
