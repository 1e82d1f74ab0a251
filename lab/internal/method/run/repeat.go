package run

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/prepare"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// StoredIn gives the run that the arguments name, or "" if they name scenarios.
func StoredIn(args []string, resultsDir string) (dir string, err error) {
	if len(args) != 1 {
		return "", nil
	}
	builtin := slices.Contains(scenario.Builtins(), args[0])
	named := args[0] == "latest" || store.IsRun(filepath.Join(resultsDir, args[0])) && !builtin
	if info, err := os.Stat(args[0]); (err != nil || !info.IsDir()) && !named {
		return "", nil
	}
	if dir, err = store.Find(resultsDir, args[0]); err != nil && builtin {
		return "", nil
	}
	return dir, err
}

// Again plans a stored run's cells on its stored files, without the side measurements that only steered
// its method. With 0 trials each gets as many as it had. The env is that of --env.
func Again(earlier *verdict.Result, trials int, env []string) (*Plan, error) {
	dir, err := filepath.Abs(earlier.Stored.Dir)
	if err != nil {
		return nil, err
	}
	p := &Plan{earlier: earlier.Stored, counts: StoredRepeat{Shown: map[string]shown{}}}
	p.counts.Repeat = store.Repeat{Format: store.Format, Of: filepath.Base(dir), Hosts: earlier.Origin.Hosts}
	subjects := map[string]*plan.Subject{} // by their earlier ids
	for _, measured := range earlier.Cells {
		if measured.Trials == 0 {
			continue
		}
		cell, err := plan.Stored(p.earlier, measured.Stored)
		if err != nil {
			return nil, err
		}
		if subjects[measured.Stored.Subject] == nil {
			if err := giveEnv(cell.Subject, env); err != nil {
				return nil, err
			}
			subjects[measured.Stored.Subject], p.subjects = cell.Subject, append(p.subjects, cell.Subject)
		}
		cell.Subject = subjects[measured.Stored.Subject]
		cell.Cell.Subject, cell.Planned, cell.Host = cell.Subject.Stored.ID, cmp.Or(trials, measured.Trials), 0
		p.Cells = append(p.Cells, cell)
		p.counts.Shown[cell.ID] = shownBy(measured)
		p.counts.Cells = append(p.counts.Cells, store.RepeatedCell{ID: cell.ID, Trials: measured.Trials, Failures: measured.Failures})
	}
	if len(p.Cells) == 0 {
		return nil, fault.Inputf("%s has no measured cell to repeat", p.earlier.Dir)
	}
	return p, nil
}

// giveEnv applies --env to a stored subject, so that the new run's records say what it ran with.
func giveEnv(made *plan.Subject, env []string) error {
	written, err := scenario.Parse(made.Stored.Name+".yaml", []byte(made.Stored.Written))
	if err != nil {
		return err
	}
	written.SetPrivateEnv(env)
	made.Scenario.SetPrivateEnv(env)
	made.Stored.Written, made.Stored.AsRun = written.Encode(), made.Scenario.Encode()
	if made.Stored.Identity.Known() {
		prepare.IdentifySetting(&made.Stored, written)
	}
	made.Stored.ID, err = prepare.Identify(made.Stored)
	return err
}

// Scenarios are those that the plan runs.
func (p *Plan) Scenarios() []*scenario.Scenario {
	return lo.Map(p.subjects, func(s *plan.Subject, _ int) *scenario.Scenario { return s.Scenario })
}

func (p *Plan) beginAgain(_ context.Context, e *experiment.Experiment) error {
	for _, made := range p.subjects {
		for _, host := range p.earlier.Manifest.Hosts {
			if host.Arch != e.Host().Arch && made.Stored.Programs != "" {
				return fault.Inputf("%s contains programs built for %s, and this engine is %s; run its scenario from the source", p.earlier.Dir, host.Arch, e.Host().Arch)
			}
		}
		if err := p.earlier.Archives().CopyTo(store.OpenArchives(e.Out), made.Stored); err != nil {
			return err
		}
	}
	if err := e.Begin(store.KindRun, p.subjects[0].Stored.Name, p.subjects...); err != nil {
		return err
	}
	return e.Save(store.RepeatFile, p.counts)
}
