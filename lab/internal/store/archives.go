package store

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/fault"
)

const storeDir = "store"

// Archives keeps what was copied into containers, once for all runs, each under its SHA-256.
type Archives struct {
	resultsDir string
	inBundle   bool
}

// OpenArchives gives the store of a results directory. Nothing is created until the first Put.
func OpenArchives(resultsDir string) Archives { return Archives{resultsDir: resultsDir} }

// BundleArchives gives the store of a bundle, which is meant to be shared and so is not hidden from git.
func BundleArchives(dir string) Archives { return Archives{resultsDir: dir, inBundle: true} }

// Path is where the object with this hash is, if the store has it.
func (s Archives) Path(hash string) string {
	return filepath.Join(s.resultsDir, storeDir, filepath.Base(hash))
}

// Has tells whether the object is there.
func (s Archives) Has(hash string) bool {
	info, err := os.Stat(s.Path(hash))
	return err == nil && info.Mode().IsRegular()
}

// Put stores what write produces, and returns its hash.
func (s Archives) Put(write func(io.Writer) error) (string, error) {
	dir := filepath.Join(s.resultsDir, storeDir)
	err := os.MkdirAll(dir, 0o755)
	if err == nil && !s.inBundle {
		err = hide(dir, hideObjects)
	}
	if err != nil {
		return "", fmt.Errorf("store results: %w", err)
	}
	pending, err := os.CreateTemp(dir, ".pending-")
	if err != nil {
		return "", fmt.Errorf("store results: %w", err)
	}
	defer os.Remove(pending.Name())
	defer pending.Close()

	digest := sha256.New()
	buffered := bufio.NewWriterSize(io.MultiWriter(pending, digest), 256<<10)
	if err := write(buffered); err != nil {
		return "", err
	}
	if err := errors.Join(buffered.Flush(), pending.Chmod(0o644), pending.Close()); err != nil {
		return "", fmt.Errorf("store results: %w", err)
	}
	hash := hex.EncodeToString(digest.Sum(nil))
	return hash, os.Rename(pending.Name(), s.Path(hash))
}

// PutFile stores a copy of a file.
func (s Archives) PutFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return s.Put(func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

// CopyTo copies a subject's objects into another store, checking each against its hash.
func (s Archives) CopyTo(other Archives, subject Subject) error {
	for _, hash := range Objects(subject) {
		if other.Has(hash) {
			continue
		}
		if !s.Has(hash) && hash != subject.Files && s.Has(subject.Files) {
			return fault.Inputf("%s is missing, as compiled programs are from a small bundle; run the scenario file beside it, which compiles them", s.Path(hash))
		} else if !s.Has(hash) {
			return fault.Inputf("the files of %s are no longer stored: %s is missing", subject.Name, s.Path(hash))
		}
		copied, err := other.PutFile(s.Path(hash))
		if err != nil {
			return err
		}
		if copied != hash {
			return fault.Inputf("%s is damaged: its content does not have that hash", s.Path(hash))
		}
	}
	return nil
}

// Objects lists the hashes of what subjects keep in the store.
func Objects(subjects ...Subject) []string {
	return lo.Compact(lo.FlatMap(subjects, func(s Subject, _ int) []string {
		return append(lo.Values(s.ToolSources), s.Files, s.FilesAbove(), s.Programs)
	}))
}
