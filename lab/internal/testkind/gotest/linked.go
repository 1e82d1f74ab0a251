package gotest

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/source"
)

// Package is one that the tests link, as go list gives it. Nothing in it depends on where the files lie.
type Package struct {
	// ID is the import path. " [P.test]" follows where it is compiled for P's tests, whose main package is P.test.
	ID, Name string
	Deps     []string          // the IDs of all that it links; only P.test has them
	Imports  map[string]string // those import paths that stand for another ID
	// Dir is from the copied directory, and Go has the files by their path from there. Only the user's own packages have them.
	Dir string
	Go  map[string][]byte
	// Rest is a digest of its other inputs: a version, embedded files, C, and what go.mod says of the language.
	Rest string
	// Mixed says that C or assembly may call any of its functions.
	Mixed bool
}

// linkedPackages lists again where cgo turned out to be off, since that chooses other files.
func (c *compiler) linkedPackages(ctx context.Context) (packages []Package, err error) {
	deps := c.deps
	if slices.ContainsFunc(deps, runsGo) {
		return nil, nil
	}
	if !c.cgo {
		if deps, err = c.goList(ctx, "-deps", "-test"); err != nil {
			return nil, err
		}
	}
	overlay, err := c.usersOverlay()
	if err != nil {
		return nil, err
	}
	for _, p := range deps {
		described, err := c.describe(p, overlay)
		if err != nil {
			return nil, err
		}
		packages = append(packages, described)
	}
	return packages, nil
}

func (c *compiler) describe(p goPackage, overlay map[string]string) (Package, error) {
	out := Package{ID: p.ImportPath, Name: p.Name, Imports: p.ImportMap, Mixed: len(p.CgoFiles)+len(p.SFiles) > 0}
	version, cached := source.NameUnder(c.env.GOMODCACHE, p.Dir)
	switch {
	case p.Name == "main" && strings.HasSuffix(p.ImportPath, ".test"):
		out.Deps, out.Rest = p.Deps, p.DefaultGODEBUG
		return out, nil
	case p.Standard || p.Dir == "":
		return out, nil
	case cached:
		out.Rest = version
		return out, nil
	}
	dir, err := filepath.Rel(c.root, p.Dir)
	if err != nil {
		return out, err
	}
	var rest source.Digest
	rest.Add("", cmp.Or(p.Module, &goModule{}).GoVersion)
	out.Dir, out.Go = filepath.ToSlash(dir), map[string][]byte{}
	vendored := slices.Contains(strings.Split(out.Dir, "/"), "vendor")
	for _, name := range p.sourceNames() {
		file := filepath.Join(p.Dir, name)
		file = cmp.Or(overlay[file], file)
		if !vendored && (slices.Contains(p.GoFiles, name) || slices.Contains(p.CgoFiles, name)) {
			out.Go[path.Join(out.Dir, name)], err = os.ReadFile(file)
		}
		if vendored || !slices.Contains(p.GoFiles, name) || slices.Contains(p.EmbedFiles, name) {
			err = rest.AddFile(name, file)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // the compiler reports a file that it needs and cannot find
			return out, err
		}
	}
	out.Rest = rest.String()
	return out, nil
}
