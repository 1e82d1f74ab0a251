package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
)

// Init writes a scenario as a commented file. It never overwrites, and leaves no file that a run would refuse.
func Init(s *scenario.Scenario, path, cacheDir string) error {
	s, err := s.MovedTo(filepath.Dir(path), cacheDir)
	if err != nil {
		return err
	}
	s.Name = scenario.NameFor(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fault.Inputf("%s exists, and init never overwrites; name another file", path)
	} else if err != nil {
		return fault.Inputf("%w", err)
	}
	_, err = file.WriteString(s.Starter())
	if err = errors.Join(err, file.Close()); err == nil {
		_, err = scenario.Load(path, cacheDir)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("wrote nothing, since it would be refused: %w", err), os.Remove(path))
	}
	return nil
}
