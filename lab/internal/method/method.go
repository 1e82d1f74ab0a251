// Package method knows which method made a stored run. Each method is one package below this one,
// and one line of the table here.
package method

import (
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/run"
	"github.com/racelab/racelab/lab/internal/method/suite"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

var judges = map[store.Kind]verdict.Judge{
	store.KindRun:     run.Judge,
	store.KindCompare: compare.Judge,
	store.KindHunt:    suite.Judge,
	store.KindBisect:  bisect.Judge,
	store.KindSweep:   sweep.Judge,
}

// Judge opens a stored run, and gives it the verdict of its method. A method that only a newer
// racelab has is judged by its cells' expectations.
func Judge(dir string) (*verdict.Result, error) {
	stored, err := store.Open(dir)
	if err != nil {
		return nil, err
	}
	judge, known := judges[stored.Manifest.Kind]
	if !known {
		judge = run.Judge
	}
	return verdict.Of(stored, judge)
}
