package evidence

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/library"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
)

// heldPackages gives the directories that a build must rewrite for the statement holds and the pins of the jobs that run it.
func (b *bundle) heldPackages(jobs []job, hash string) (dirs []string, err error) {
	table := b.programs[hash].table
	for i := 0; pinsLibrary(jobs, hash) && i < len(table.Statements); i++ {
		if file := table.Statements[i].File; b.listed[file] {
			dirs = append(dirs, path.Dir(file))
		}
	}
	for _, j := range jobs {
		for _, hold := range j.block.Holds {
			if j.programs != hash || hold.OnCall() || len(j.cell.Subject.Stored.Go) == 0 && !hold.At.InGo() {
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

// pinsLibrary reports whether a job that runs these programs needs Go's library changed.
func pinsLibrary(jobs []job, hash string) bool {
	return slices.ContainsFunc(jobs, func(j job) bool {
		return j.programs == hash && slices.ContainsFunc(j.cell.Condition.Pins(), wire.Pin.NeedsLibrary)
	})
}

// writeRewriter adds to the agent's module the packages rewrite and library.
func (b *bundle) writeRewriter() (err error) {
	home := path.Dir(reflect.TypeFor[rewrite.File]().PkgPath())
	moved := path.Dir(reflect.TypeFor[wire.Hold]().PkgPath())
	for dir, source := range map[string]embed.FS{"rewrite": rewrite.Source, "library": library.Source} {
		err = errors.Join(err, fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, _ := source.ReadFile(name) // it is in memory
			return b.write(path.Join(agentSource, dir, name), bytes.ReplaceAll(text, []byte(home), []byte(moved)), 0o644)
		}))
	}
	return err
}
