package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/racelab/racelab/lab/internal/fault"
)

// Writer appends to a run. It is safe for concurrent use.
type Writer struct {
	dir  string
	lock *flock.Flock

	mu       sync.Mutex
	manifest Manifest
	files    map[string]*appender
	stored   map[string]bool // cells, by id
}

var unfitForName = regexp.MustCompile(`[^\w.-]+`)

// Create starts a run in a new directory under resultsDir.
func Create(resultsDir, name string, manifest Manifest) (*Writer, error) {
	manifest.Format = Format
	if manifest.Started.IsZero() {
		manifest.Started = time.Now().UTC()
	}
	if err := os.MkdirAll(resultsDir, 0o755); err != nil {
		return nil, fmt.Errorf("store results: %w", err)
	}
	name = fmt.Sprintf("%s-%.60s", manifest.Started.Format("20060102-150405"), unfitForName.ReplaceAllString(name, "-"))
	dir := filepath.Join(resultsDir, name)
	for twin := 2; ; twin++ {
		err := os.Mkdir(dir, 0o755)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("store results: %w", err)
		}
		dir = filepath.Join(resultsDir, fmt.Sprintf("%s-%d", name, twin))
	}
	hideEarlier(resultsDir)
	manifest.Name = filepath.Base(dir)
	return openWriter(dir, manifest, nil)
}

// Resume reopens a run that was stopped, dropping a half-written last line.
func Resume(dir string) (*Writer, error) {
	run, err := Open(dir)
	if err != nil {
		return nil, err
	}
	run.Manifest.Ending, run.Manifest.Ended = "", time.Time{}
	return openWriter(dir, run.Manifest, run.Cells)
}

func openWriter(dir string, manifest Manifest, cells []Cell) (*Writer, error) {
	w := &Writer{dir: dir, manifest: manifest, files: map[string]*appender{}, stored: idsOf(cells)}
	w.lock = flock.New(filepath.Join(dir, LockFile), flock.SetPermissions(0o644))
	if err := MakeOwnDir(dir); err != nil {
		return nil, fmt.Errorf("store results: %w", err)
	}
	locked, err := w.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("store results: %w", err)
	}
	if !locked {
		return nil, fault.Inputf("another racelab is still writing %s", dir)
	}
	for _, name := range []string{CellsFile, ContainersFile, BlocksFile, TrialsFile} {
		file, err := openAppender(filepath.Join(dir, name))
		if err != nil {
			return nil, errors.Join(fmt.Errorf("store results: %w", err), w.release())
		}
		w.files[name] = file
	}
	if err := w.Update(func(*Manifest) {}); err != nil {
		return nil, errors.Join(err, w.release())
	}
	return w, nil
}

// Dir is the run's directory.
func (w *Writer) Dir() string { return w.dir }

// Update changes the manifest, and stores it.
func (w *Writer) Update(change func(*Manifest)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.manifest)
	if err := WriteFile(filepath.Join(w.dir, ManifestFile), w.manifest); err != nil {
		return fmt.Errorf("store results: %w", err)
	}
	return nil
}

// Cell stores a cell, unless the run already has one with its id.
func (w *Writer) Cell(cell Cell) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stored[cell.ID] {
		return nil
	}
	err := w.files[CellsFile].append(cell)
	w.stored[cell.ID] = err == nil
	return err
}

// Container stores a container.
func (w *Writer) Container(container Container) error { return w.append(ContainersFile, container) }

// Block stores a block.
func (w *Writer) Block(block Block) error { return w.append(BlocksFile, block) }

// Trial stores a trial.
func (w *Writer) Trial(trial Trial) error { return w.append(TrialsFile, trial) }

func (w *Writer) append(name string, line any) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.files[name].append(line)
}

// Output stores what a trial printed, and returns the name for Trial.Output.
func (w *Writer) Output(text []byte) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	sum := sha256.Sum256(text)
	name := fmt.Sprintf("%x.txt", sum[:8])
	path := filepath.Join(w.dir, OutputDir, name)
	if info, err := os.Stat(path); err == nil && info.Size() == int64(len(text)) {
		return name, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", fmt.Errorf("store results: %w", err)
	}
	if err := os.WriteFile(path, text, 0o644); err != nil {
		return "", fmt.Errorf("store results: %w", err)
	}
	return name, nil
}

// Close marks the run as ended.
func (w *Writer) Close(ending Ending) error {
	err := w.Update(func(m *Manifest) { m.Ending, m.Ended = ending, time.Now().UTC() })
	return errors.Join(err, os.Remove(w.lock.Path()), w.release())
}

func (w *Writer) release() error {
	var err error
	for _, appender := range w.files {
		err = errors.Join(err, appender.file.Close())
	}
	return errors.Join(err, w.lock.Close())
}
