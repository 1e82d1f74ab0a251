// Command standalone runs `go test -c` with hooks in a few packages, so that a bundle can hold their
// statements without racelab. It leaves the user's files as they are, and imports only what a bundle has.
//
//	standalone [-pins] AGENT_SOURCE ROOT BIN PACKAGE_DIRS GO_ARGUMENT...
//
// PACKAGE_DIRS is a list like PATH, from ROOT. The table of statements goes to BIN. With -pins, Go's library is changed too.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/library"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "build the tests with holds:", err)
		os.Exit(4)
	}
}

func run(ctx context.Context, args []string) error {
	pins := slices.Index(args, "-pins") == 0
	if pins {
		args = args[1:]
	}
	if len(args) < 5 {
		return errors.New("usage: standalone [-pins] AGENT_SOURCE ROOT BIN PACKAGE_DIRS GO_ARGUMENT [GO_ARGUMENT...]")
	}
	agentSource, root, bin, dirs := args[0], args[1], args[2], filepath.SplitList(args[3])
	// Coverage reads the files on disk, and so would drop the hooks.
	args = slices.DeleteFunc(args[4:], func(arg string) bool { return strings.HasPrefix(arg, "-cover") })
	temp, err := os.MkdirTemp("", "racelab-overlay-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)

	// Go refuses an overlay in the module cache, which is where a downloaded toolchain lies.
	goRoot := filepath.Join(temp, "goroot")
	installed, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err := cmp.Or(err, os.Symlink(strings.TrimSpace(string(installed)), goRoot)); err != nil {
		return fmt.Errorf("find Go: %w", err)
	}
	texts, inGoRoot := map[string][]byte{}, rewrite.HookFiles(os.DirFS(agentSource), hook.File, false)
	if pins {
		version, _ := os.ReadFile(filepath.Join(goRoot, "VERSION")) // without it, Files refuses this Go
		release, _, _ := strings.Cut(string(version), "\n")
		changed, err := library.Files(os.DirFS(agentSource), goRoot, release)
		if err != nil {
			return err
		}
		maps.Copy(inGoRoot, changed)
	}
	for name, text := range inGoRoot {
		texts[filepath.Join(goRoot, "src", name)] = text
	}
	var copyDir string
	for _, arg := range args {
		if _, to, found := strings.Cut(arg, "-trimpath="+root+"=>"); found {
			copyDir = strings.TrimSuffix(to, "'")
		}
	}
	var rewriter rewrite.Rewriter
	for _, dir := range dirs {
		packages, err := read(root, dir, copyDir)
		if err != nil {
			return err
		}
		// A pin knows the user's lines on a stack by their package's import path.
		list := exec.CommandContext(ctx, "go", "list", "-e", "-find")
		list.Dir = filepath.Join(root, dir)
		importPath, _ := list.Output() // the build reports what is wrong
		for _, name := range slices.Sorted(maps.Keys(packages)) {
			rewriter.Add(rewrite.Package{ImportPath: cmp.Or(strings.TrimSpace(string(importPath)), name), Files: packages[name]})
		}
	}
	for _, statement := range rewriter.Table.Statements {
		texts[filepath.Join(root, statement.File)] = rewriter.Text(statement.File)
	}
	overlay, err := writeOverlay(temp, texts)
	if err := cmp.Or(err, writeJSON(filepath.Join(bin, wire.TableFile), rewriter.Table)); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, filepath.Join(goRoot, "bin", "go"), slices.Insert(args, 1, "-overlay="+overlay)...)
	build.Env, build.Stdout, build.Stderr = append(os.Environ(), "GOROOT="+goRoot, "GOTOOLCHAIN=local"), os.Stdout, os.Stderr
	return build.Run()
}

// read gives a directory's Go files by the name of their package, since its tests can be in one of their own.
func read(root, dir, copyDir string) (map[string][]rewrite.File, error) {
	entries, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil {
		return nil, err
	}
	packages := map[string][]rewrite.File{}
	for _, entry := range entries {
		file := rewrite.File{Name: path.Join(dir, entry.Name())}
		if path.Ext(file.Name) != ".go" || strings.ContainsAny(entry.Name()[:1], "._") {
			continue
		}
		if copyDir != "" {
			file.CompileAs = path.Join(copyDir, file.Name)
		}
		if file.Text, err = os.ReadFile(filepath.Join(root, file.Name)); err != nil {
			return nil, err
		}
		// The compiler reports a file that cannot be parsed.
		if clause, err := parser.ParseFile(token.NewFileSet(), file.Name, file.Text, parser.PackageClauseOnly); err == nil {
			packages[clause.Name.Name] = append(packages[clause.Name.Name], file)
		}
	}
	return packages, nil
}

func writeOverlay(dir string, texts map[string][]byte) (file string, err error) {
	replace := map[string]string{}
	for onDisk, text := range texts {
		file := filepath.Join(dir, strconv.Itoa(len(replace)), filepath.Base(onDisk))
		replace[onDisk], err = file, cmp.Or(err, os.Mkdir(filepath.Dir(file), 0o755), os.WriteFile(file, text, 0o644))
	}
	file = filepath.Join(dir, "overlay.json")
	return file, cmp.Or(err, writeJSON(file, struct{ Replace map[string]string }{replace}))
}

func writeJSON(file string, content any) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o644)
}
