package evidence

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"reflect"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
)

// heldPackages gives the directories that a build must rewrite for the statement holds of the jobs that run it.
func (b *bundle) heldPackages(jobs []job, hash string) (dirs []string, err error) {
	table := b.programs[hash].table
	for _, j := range jobs {
		for _, hold := range j.block.Holds {
			if j.programs != hash || hold.OnCall() {
				continue
			}
			aim, err := table.Aim(hold)
			if err != nil {
				// The stored revision lacks the statement, and a checkout can have it.
				dirs = append(dirs, path.Dir(hold.At.File))
			}
			for _, id := range append(aim.Statements, aim.Until) {
				if id < 0 {
					continue
				}
				file := table.Statements[id].File
				if !b.listed[file] {
					return nil, fmt.Errorf("a hold is in %s, which is not among the copied files", file)
				}
				dirs = append(dirs, path.Dir(file))
			}
		}
	}
	return lo.Uniq(dirs), nil
}

// writeRewriter adds the rewriter to the agent's module, as the package rewrite.
func (b *bundle) writeRewriter() error {
	home := reflect.TypeFor[rewrite.File]().PkgPath()
	moved := path.Join(reflect.TypeFor[wire.Hold]().PkgPath(), "..", "rewrite")
	return fs.WalkDir(rewrite.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, _ := rewrite.Source.ReadFile(name) // it is in memory
		return b.write(path.Join(agentSource, "rewrite", name), bytes.ReplaceAll(text, []byte(home), []byte(moved)), 0o644)
	})
}
