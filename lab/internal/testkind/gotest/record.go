package gotest

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
)

// recordBuilds says beside each test binary how it was built.
func (c *compiler) recordBuilds(packages []goPackage) error {
	dir, _ := source.NameUnder(c.root, c.dir)
	env := append(slices.Clone(c.target.Varied), c.cgoSetting())
	if c.env.GOEXPERIMENT != "" {
		env = append(env, "GOEXPERIMENT="+c.env.GOEXPERIMENT)
	}
	for _, p := range packages {
		args := c.compileArgs(p, c.out, true)
		output := slices.Index(args, "-o")
		args = slices.Delete(args, output, output+2)
		for i, arg := range args {
			args[i] = strings.ReplaceAll(arg, "="+c.root, "="+store.BuildRoot)
		}
		if err := (store.Build{Dir: dir, Env: env, Args: args}).WriteBeside(filepath.Join(c.out, p.binary)); err != nil {
			return err
		}
	}
	return nil
}
