package evidence

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/prepare"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// copyRun copies only the files that it knows, since a run's directory can contain anything.
func (b *bundle) copyRun(run *store.Run) error {
	manifest := run.Manifest
	if !b.WithEnv {
		manifest.Command = privacy.Command(manifest.Command)
	}
	manifest.Command, manifest.Faults = b.texts(manifest.Command), b.texts(manifest.Faults)
	manifest.Hosts, manifest.Subjects = slices.Clone(manifest.Hosts), slices.Clone(manifest.Subjects)
	for i := range manifest.Hosts {
		manifest.Hosts[i].Name = ""
	}
	cells, blocks := slices.Clone(run.Cells), slices.Clone(run.Blocks)
	ids := map[string]string{}
	for i, stored := range run.Manifest.Subjects {
		if err := b.copySubject(run, &manifest.Subjects[i]); err != nil {
			return err
		}
		ids[stored.ID] = manifest.Subjects[i].ID
	}
	for i := range cells {
		cell := &cells[i]
		cell.Subject = ids[cell.Subject]
		cell.ID = b.cellID(cell.ID)
		for _, axis := range foundAxes {
			if value, named := cell.Condition[axis]; named {
				cell.Condition = cell.Condition.With(axis, b.filter.HideDistinctive(value))
			}
		}
	}
	for i := range blocks {
		blocks[i].Cell = b.cellID(blocks[i].Cell)
	}
	for _, step := range []func() error{
		func() error { return b.writeJSON(store.ManifestFile, manifest) },
		func() error { return writeLines(b, store.CellsFile, each(cells)) },
		func() error { return writeLines(b, store.ContainersFile, each(b.containers(run))) },
		func() error { return writeLines(b, store.BlocksFile, each(blocks)) },
		func() error { return b.copyTrials(run) },
		func() error { return b.copyFindings(run) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// containers drops the hash from the name of an image that a setup command made, since its variables went into it.
func (b *bundle) containers(run *store.Run) []store.Container {
	containers := slices.Clone(run.Containers)
	for i, container := range containers {
		if repository, _, made := strings.Cut(container.Image, ":setup-"); made {
			containers[i].Image = repository + ":setup"
		}
	}
	return containers
}

// foundAxes are those whose values a hunt takes from what it saw, in the order that an id has them.
var foundAxes = []condition.Axis{condition.Hold, condition.Pin, condition.Test}

// cellID hides private values in those axes. An id's other parts come from the scenario, which contains none.
func (b *bundle) cellID(id string) string {
	for _, axis := range foundAxes {
		if at := strings.Index(id, string(axis)+"="); at >= 0 {
			return id[:at] + b.filter.HideDistinctive(id[at:])
		}
	}
	return id
}

// record hides a value even in the name of a test's file or function, if it is too long to be there by chance.
func (b *bundle) record(text string) string { return b.filter.HideDistinctive(b.filter.Record(text)) }

func (b *bundle) texts(texts []string) (public []string) {
	for _, text := range texts {
		public = append(public, b.filter.Text(text))
	}
	return public
}

func (b *bundle) writeJSON(name string, v any) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return b.write(name, []byte(b.filter.Homes(string(text))+"\n"), 0o644)
}

func each[T any](items []T) func(func(T) error) error {
	return func(visit func(T) error) error {
		for _, item := range items {
			if err := visit(item); err != nil {
				return err
			}
		}
		return nil
	}
}

func writeLines[T any](b *bundle, name string, items func(func(T) error) error) error {
	file, err := os.Create(filepath.Join(b.dir, name))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	err = items(func(item T) error {
		line, err := store.Line(item)
		if err == nil {
			_, err = out.WriteString(b.filter.Homes(string(line)))
		}
		return err
	})
	return errors.Join(err, out.Flush(), file.Close())
}

func (b *bundle) copyTrials(run *store.Run) error {
	// An output's name is a hash of its text, from which a short value could be guessed.
	renamed := map[string]string{"": ""}
	return writeLines(b, store.TrialsFile, func(visit func(store.Trial) error) error {
		return run.Trials(func(trial store.Trial) error {
			trial.Cell = b.cellID(trial.Cell)
			trial.RewriteText(b.record)
			if _, seen := renamed[trial.Output]; !seen {
				name, err := b.copyOutput(run, trial.Output, len(renamed))
				if err != nil {
					return err
				}
				renamed[trial.Output] = name
			}
			trial.Output = renamed[trial.Output]
			return visit(trial)
		})
	})
}

func (b *bundle) copyOutput(run *store.Run, name string, number int) (string, error) {
	text, err := run.Output(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	name = fmt.Sprintf("%04d.txt", number)
	return name, b.write(filepath.Join(store.OutputDir, name), []byte(b.filter.Text(string(text))), 0o644)
}

// publicScenario gives a scenario without its private values, and with no path of the host.
func (b *bundle) publicScenario(name, text string) (string, error) {
	parsed, err := scenario.Parse(name, []byte(text))
	if err != nil {
		return "", err
	}
	if !b.WithEnv {
		parsed = parsed.Public()
	}
	if strings.HasPrefix(parsed.Files, "$PWD/..") {
		parsed.Files = "$PWD"
	}
	text = parsed.Encode()
	keys, plainWords := b.filter.Shown(text)
	for _, key := range plainWords {
		b.warn("the value of %s is a word that the command or the scenario has too, where it is kept", key)
	}
	if len(keys) > 0 {
		return "", fault.Inputf("the value of %s also stands in %s itself, where it cannot be left out; run again with the command reading $%[1]s, or keep the values with --with-env", keys[0], name)
	}
	if b.filter.NamesHost(text) {
		b.warn("%s has this host's name in it, which is kept, since the experiment may need it", name)
	}
	if public := b.filter.Homes(text); public != text {
		b.warn("%s names a home directory, which the bundle spells ~; check that %s still shows the failure", name, reproFile)
		return public, nil
	}
	return text, nil
}

func (b *bundle) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(b.Warnings, text) {
		b.Warnings = append(b.Warnings, text)
	}
}

func (b *bundle) copySubject(run *store.Run, stored *store.Subject) (err error) {
	given, err := privacy.Given(*stored)
	if err != nil {
		return err
	}
	withheld := append(lo.Map(given, func(entry string, _ int) string { return strings.SplitN(entry, "=", 2)[0] }), lo.FromPtr(stored.Withheld).Keys...)
	for _, text := range []*string{&stored.Written, &stored.AsRun} {
		if *text, err = b.publicScenario(stored.Name, *text); err != nil {
			return err
		}
	}
	// Nothing is compared with a bundle, so it has not even a slow test for a value that was left out.
	stored.Identity.Given, stored.Identity.Passed, stored.Withheld = "", "", nil
	stored.RecipeTest = b.record(stored.RecipeTest)
	// By the keys, racelab knows not to take the reader's own values for them.
	if len(withheld) > 0 && !b.WithEnv {
		stored.Withheld = &store.Withheld{Keys: lo.Uniq(withheld)}
	}
	if stored.ID, err = prepare.Identify(*stored); err != nil {
		return err
	}
	from, to := run.Archives(), store.BundleArchives(b.dir)
	if err := os.MkdirAll(b.dir, 0o755); err != nil {
		return err
	}
	if err := from.CopyTo(to, *stored); err != nil {
		return err
	}
	return b.listFiles(to, *stored)
}
