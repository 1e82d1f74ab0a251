package gotest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/source/tool"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/idle"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/library"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
)

// overlay is the file of go build -overlay, and the directory that has what it puts in place of the user's files.
type overlay struct {
	Replace map[string]string
	dir     string
	err     error // the first
}

func (o *overlay) put(onDisk string, text []byte) {
	// The compiler's errors give this file's name, so it keeps the original's.
	file := filepath.Join(o.dir, strconv.Itoa(len(o.Replace))+"-"+strconv.Itoa(len(text)), filepath.Base(onDisk))
	o.Replace[onDisk] = file
	o.err = cmp.Or(o.err, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, text, 0o644))
	// go indexes no package that has a new file, and without its index an older go looks for the hook on disk alone.
	o.err = cmp.Or(o.err, os.Chtimes(file, time.Time{}, time.Now().Add(-time.Minute)))
}

// link gives a directory a name outside the module cache, in which go refuses to overlay anything.
func (o *overlay) link(dir, name string) string {
	link := filepath.Join(o.dir, "links", name)
	o.err = cmp.Or(o.err, os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(dir, link))
	return link
}

// usersOverlay gives, with absolute paths, the replacements of an -overlay in the command.
func (c *compiler) usersOverlay() (map[string]string, error) {
	replace := map[string]string{}
	if c.build["overlay"] == "" {
		return replace, nil
	}
	var theirs overlay
	text, err := bounded.ReadFile(c.absolute(c.build["overlay"]), bounded.JSON)
	if err = cmp.Or(err, json.Unmarshal(text, &theirs)); err != nil {
		return nil, fault.Inputf("go test -overlay: %w", err)
	}
	for from, to := range theirs.Replace {
		replace[c.absolute(from)] = c.absolute(to)
	}
	return replace, nil
}

func (c *compiler) absolute(file string) string {
	if file == "" || filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(c.dir, file)
}

func (c *compiler) compileOverlaid(ctx context.Context, chosen []goPackage, packages []linked, rewritten *rewrite.Rewriter) error {
	o := &overlay{}
	var err error
	if o.Replace, err = c.usersOverlay(); err != nil {
		return err
	}
	if o.dir, err = os.MkdirTemp("", "racelab-overlay-"); err != nil {
		return err
	}
	defer os.RemoveAll(o.dir)
	o.dir = source.RealPath(o.dir)

	hooked, command := *c, *c.goTest
	hooked.goTest, hooked.overlayDir = &command, o.dir
	command.build = maps.Clone(c.build)
	command.build["overlay"] = filepath.Join(o.dir, "overlay.json")
	goRoot := c.env.GOROOT
	if _, downloaded := source.NameUnder(c.env.GOMODCACHE, goRoot); downloaded {
		goRoot = o.link(goRoot, "goroot")
		command.program, hooked.extraEnv = filepath.Join(goRoot, "bin", "go"), []string{"GOROOT=" + goRoot, "GOTOOLCHAIN=local"}
	}
	putInGoRoot := func(name string, text []byte) {
		o.put(filepath.Join(goRoot, "src", name), text)
		o.put(path.Join(buildGoRoot, "src", name), text)
	}
	for name, text := range c.hookFiles(rewritten) {
		putInGoRoot(name, text)
	}
	moved, err := c.moveOutOfCache(ctx, o, packages)
	if err != nil {
		return err
	}
	for _, p := range packages {
		dir := p.Dir
		if p.Module != nil && moved[p.Module.Path] != "" {
			within, _ := source.NameUnder(p.Module.Dir, p.Dir)
			dir = filepath.Join(moved[p.Module.Path], within)
		}
		for _, file := range p.files {
			switch text := rewritten.Text(file.Name); {
			case text == nil || file.Leave != "":
			case p.Standard:
				putInGoRoot(file.Name, text)
			default:
				o.put(filepath.Join(dir, path.Base(file.Name)), text)
			}
		}
	}
	text, err := json.Marshal(o)
	if err := errors.Join(o.err, err, os.WriteFile(command.build["overlay"], text, 0o644)); err != nil {
		return fmt.Errorf("write the rewritten files: %w", err)
	}
	return hooked.compile(ctx, chosen)
}

// hookFiles are laid over GOROOT/src. The table is told if a search has to do without skipping, or without pins.
func (c *compiler) hookFiles(rewritten *rewrite.Rewriter) map[string][]byte {
	var changed map[string][]byte
	if c.target.Hooks.Search {
		var err error
		if changed, err = idle.Runtime(c.env.GOROOT, c.env.GOVERSION); err != nil {
			rewritten.Table.RealTime = err.Error()
		}
	}
	files := rewrite.HookFiles(agent.Source(), c.target.Hooks.File, changed != nil)
	maps.Copy(files, changed)
	if c.target.Hooks.Search {
		pinned, err := library.Files(agent.Source(), c.env.GOROOT, c.env.GOVERSION)
		if maps.Copy(files, pinned); err != nil {
			rewritten.Table.Unpinned = err.Error()
		}
	}
	return files
}

// moveOutOfCache replaces each cached module that is rewritten with a link to it, and gives the links by module.
func (c *compiler) moveOutOfCache(ctx context.Context, o *overlay, packages []linked) (map[string]string, error) {
	moved := map[string]string{}
	var edits []string
	for _, p := range packages {
		if _, cached := source.NameUnder(c.env.GOMODCACHE, p.Dir); !cached || p.Module == nil || p.isLeft() || moved[p.Module.Path] != "" {
			continue
		}
		link := o.link(p.Module.Dir, strconv.Itoa(len(moved)))
		moved[p.Module.Path] = link
		edits = append(edits, "-replace="+p.Module.Path+"@"+p.Module.Version+"="+link)
		if _, err := os.Stat(filepath.Join(link, "go.mod")); err != nil {
			o.put(filepath.Join(link, "go.mod"), fmt.Appendf(nil, "module %s\n", p.Module.Path))
		}
	}
	if edits == nil {
		return moved, nil
	}
	kind, file := "mod", cmp.Or(c.absolute(c.build["modfile"]), c.env.GOMOD)
	if filepath.IsAbs(c.env.GOWORK) {
		kind, file = "work", c.env.GOWORK
	}
	text, err := tool.Output(ctx, c.goCommand(ctx, slices.Concat([]string{kind, "edit", "-print"}, edits, []string{file})...))
	o.put(file, []byte(text+"\n"))
	return moved, err
}
