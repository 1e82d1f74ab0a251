package scenario

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/racelab/racelab/scenarios"
)

const extension = ".yaml"

// Builtins lists the names of the scenarios that racelab ships.
func Builtins() []string { return slices.Clone(builtins()) }

var builtins = sync.OnceValue(func() []string {
	return slices.DeleteFunc(shipped("."), func(name string) bool {
		text, _ := scenarios.Files.ReadFile(name + extension) // embedded
		return !bytes.Contains(text, []byte("\narms:"))       // a sweep
	})
})

func shipped(dir string) []string {
	files, _ := fs.Glob(scenarios.Files, path.Join(dir, "*"+extension)) // the pattern is well formed
	for i, file := range files {
		files[i] = strings.TrimSuffix(path.Base(file), extension)
	}
	return files
}

// builtinDir is where the shipped files go. It is named by their content, so versions never mix.
func builtinDir(cacheDir string) (string, error) {
	sum := sha256.New()
	err := fs.WalkDir(scenarios.Files, ".", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		text, err := scenarios.Files.ReadFile(name)
		fmt.Fprintf(sum, "%s %d\n%s", name, len(text), text)
		return err
	})
	if err != nil {
		return "", err
	}
	return filepath.Abs(filepath.Join(cacheDir, "scenarios", fmt.Sprintf("%x", sum.Sum(nil)[:8])))
}

// unpackBuiltins puts the shipped files in the cache, whole or not at all.
func unpackBuiltins(cacheDir string) (string, error) {
	dir, err := builtinDir(cacheDir)
	if err != nil || isDir(dir) {
		return dir, err
	}
	// Losing the rename to another racelab is as good as winning it.
	if err := unpackInto(dir); err != nil && !isDir(dir) {
		return "", fmt.Errorf("unpack the built-in scenarios: %w", err)
	}
	return dir, nil
}

func unpackInto(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := os.CopyFS(draft, scenarios.Files); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
