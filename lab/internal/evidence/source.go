package evidence

import (
	"archive/tar"
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
)

// sourceDir has the user's files unpacked, to read and for the bundle's scenario files to run on.
const sourceDir = "source"

func fromProject(s *scenario.Scenario) bool { return strings.HasPrefix(s.Files, "$PWD") }

// writeScenarios gives each scenario one file. Of several revisions it takes the one that the script shows failing.
func (b *bundle) writeScenarios(run *store.Run, jobs []job) error {
	shown := lo.Map(jobs, func(j job, _ int) store.Subject { return j.cell.Subject.Stored })
	subjects := lo.UniqBy(slices.Concat(shown, run.Manifest.Subjects), func(s store.Subject) string { return s.Name })
	for _, stored := range subjects {
		suffix := ""
		if len(subjects) > 1 {
			suffix = "-" + filepath.Base(stored.Name)
		}
		b.scenarios, b.ownSource = append(b.scenarios, "scenario"+suffix+".yaml"), cmp.Or(b.ownSource, sourceDir+suffix)
		moved, err := b.writeScenario("scenario"+suffix+".yaml", stored.Written, sourceDir+suffix)
		if err == nil && moved {
			err = b.unpack(stored, sourceDir+suffix)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeScenario points a scenario that ran on a project at the bundle's copy of it, and says whether it did.
func (b *bundle) writeScenario(name, text, dir string) (moved bool, err error) {
	s, err := scenario.Parse(name, []byte(text))
	if err != nil {
		return false, err
	}
	if moved = fromProject(s); moved {
		text = fmt.Sprintf("# This runs on the copy in %s/. To run it on the current directory, write `files: $PWD`.\n%s", label(dir), s.Rebased(dir).Encode())
	}
	return moved, b.write(name, []byte(text), 0o644)
}

func (b *bundle) unpack(stored store.Subject, dir string) error {
	if err := os.Mkdir(filepath.Join(b.dir, dir), 0o755); err != nil {
		return err
	}
	// The run can be a stranger's, and a root keeps its names and links inside.
	root, err := os.OpenRoot(filepath.Join(b.dir, dir))
	if err != nil {
		return err
	}
	defer root.Close()
	hasModule := false
	err = eachEntry(store.OpenArchives(b.dir).Path(stored.Files), func(header *tar.Header, content []byte) error {
		hasModule = hasModule || path.Base(header.Name) == "go.mod"
		if err := root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeDir:
			return nil
		case tar.TypeSymlink:
			return root.Symlink(header.Linkname, header.Name)
		}
		return root.WriteFile(header.Name, content, header.FileInfo().Mode().Perm()|0o600)
	})
	if stored.Programs != "" && !hasModule {
		b.warn("%s/ has no go.mod, so the bundle's scenario files cannot compile it; measure from the module's root", dir)
	}
	return err
}
