package method

import (
	"io/fs"
	"path/filepath"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/suite"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// joins are for the methods that keep files of their own in a shard.
var joins = map[store.Kind]store.Join{
	store.KindSweep: sweep.Join,
	store.KindHunt:  suite.Join,
}

// Merge joins shards into a new run under resultsDir, and judges it. A ref is a run, or a directory to search.
func Merge(resultsDir string, refs []string) (*verdict.Result, error) {
	var shards []*store.Run
	for _, ref := range refs {
		found, err := findShards(resultsDir, ref)
		if err != nil {
			return nil, err
		}
		shards = append(shards, found...)
	}
	dir, err := store.Merge(resultsDir, shards, joins[shards[0].Manifest.Kind])
	if err != nil {
		return nil, err
	}
	return Judge(dir)
}

// findShards takes a run as it is, and from any other directory the shards below it.
func findShards(resultsDir, ref string) ([]*store.Run, error) {
	if dir, err := store.Find(resultsDir, ref); err == nil {
		run, err := store.Open(dir)
		return []*store.Run{run}, err
	}
	var shards []*store.Run
	err := filepath.WalkDir(ref+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !store.IsRun(path) {
			return err
		}
		run, err := store.Open(path)
		if err != nil {
			return err
		}
		if run.Manifest.Shards != nil && !run.IsMerged() {
			shards = append(shards, run)
		}
		return fs.SkipDir
	})
	if err != nil {
		return nil, fault.Inputf("look for shards: %w", err)
	}
	if len(shards) == 0 {
		return nil, fault.Inputf("%s contains no run that was made with --shard", ref)
	}
	return shards, nil
}
