package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A results directory may be the project's own folder too. So racelab hides from git, and leaves out
// of a copy, each thing that it wrote there, and never the directory itself.

const (
	// IgnoreFile lies in each directory that racelab wrote, and hides its files from git.
	IgnoreFile = ".gitignore"
	// LedgerDir has, in a results directory, a directory for each question that hunts have asked.
	LedgerDir = "ledger"

	ownHeading = "# Written by racelab.\n"
	hideAll    = ownHeading + "*\n"
)

var (
	// hideObjects names them, since a project may have a store of its own.
	hideObjects = ownHeading + "/" + IgnoreFile + "\n/.pending-*\n/" + strings.Repeat("?", 64) + "\n"

	runName    = regexp.MustCompile(`^\d{8}-\d{6}-`)
	ledgerName = regexp.MustCompile(`^[0-9a-f]{16}$`)
	objectName = regexp.MustCompile(`^([0-9a-f]{64}|\.pending-\d+)$`)
)

// MakeOwnDir makes a directory for racelab's files alone, which git does not see.
func MakeOwnDir(dir string) error { return hide(dir, hideAll) }

// ClaimIfNew makes dir racelab's own, if it is yet to be made and lies in the results directory.
func ClaimIfNew(resultsDir, dir string) error {
	name, err := filepath.Rel(resultsDir, dir)
	if _, missing := os.Stat(dir); dir != "" && missing != nil && err == nil && filepath.IsLocal(name) {
		return MakeOwnDir(dir)
	}
	return nil
}

func hide(dir, rules string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, IgnoreFile), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(file, 1<<20))
	if err == nil && !strings.Contains(string(text), ownHeading) {
		if len(text) > 0 {
			rules = "\n" + rules
		}
		_, err = file.WriteString(rules)
	}
	return errors.Join(err, file.Close())
}

// hideEarlier hides what an older racelab left in sight, or what came from an archive without its dot files.
// Another user's run may be read-only, which is no reason to stop.
func hideEarlier(resultsDir string) {
	for _, dir := range []string{resultsDir, filepath.Join(resultsDir, LedgerDir), filepath.Join(resultsDir, storeDir)} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !isOwnByName(resultsDir, path, entry.IsDir()) {
				continue
			} else if entry.IsDir() {
				_ = MakeOwnDir(path)
			} else if objectName.MatchString(entry.Name()) {
				_ = hide(dir, hideObjects)
				break
			}
		}
	}
}

// IsOwn tells whether racelab wrote a file or a directory, in this results directory or in another.
func IsOwn(resultsDir, path string, entry fs.DirEntry) bool {
	switch dir := filepath.Dir(path); {
	case isOwnByName(resultsDir, path, entry.IsDir()):
		return true
	case entry.IsDir():
		return ignoreFileStarts(path, hideAll)
	case filepath.Base(dir) == storeDir && (entry.Name() == IgnoreFile || objectName.MatchString(entry.Name())):
		return ignoreFileStarts(dir, hideObjects)
	default: // the first release hid the whole directory, if it had made it
		return dir == resultsDir && entry.Name() == IgnoreFile && ignoreFileStarts(dir, "*\n")
	}
}

func isOwnByName(resultsDir, path string, isDir bool) bool {
	switch name := filepath.Base(path); filepath.Dir(path) {
	case filepath.Clean(resultsDir):
		return isDir && runName.MatchString(name) && IsRun(path)
	case filepath.Join(resultsDir, LedgerDir):
		return isDir && ledgerName.MatchString(name)
	case filepath.Join(resultsDir, storeDir):
		return !isDir && objectName.MatchString(name)
	}
	return false
}

func ignoreFileStarts(dir, text string) bool {
	file, err := os.Open(filepath.Join(dir, IgnoreFile))
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(text))
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) == text
}
