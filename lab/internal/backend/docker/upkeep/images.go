package upkeep

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"github.com/google/renameio/v2"

	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/prepare"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

// Connect reaches the engine. It is called once the input is known to be good, so that a mistake is named with no engine too.
type Connect func() (*docker.Backend, error)

// ListImages writes a table of the images, and the versions that can be built.
func ListImages(out io.Writer, images []engine.Image) error {
	if len(images) == 0 {
		fmt.Fprintln(out, "No images yet. A run builds what it needs.")
	} else {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "image\tsize\tmade")
		for _, one := range images {
			fmt.Fprintf(table, "%s\t%s\t%s\n", one.Name, units.HumanSizeWithPrecision(float64(one.Size), 3), one.Created.Format(time.DateOnly))
		}
		if err := table.Flush(); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(out, "\nPinned tmux versions: %s\n", strings.Join(condition.TmuxVersions(), ", "))
	return err
}

// BuildImages builds the spec with each tmux version in turn, or with none, and writes each image's name.
func BuildImages(ctx context.Context, out io.Writer, connect Connect, spec image.Spec, versions []string) error {
	scratch, err := os.MkdirTemp("", "racelab-tmux-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	specs, err := withTmux(spec, versions, scratch)
	if err != nil {
		return err
	}
	lab, err := connect()
	if err != nil {
		return err
	}
	for _, spec := range specs {
		built, err := lab.Images.Ensure(ctx, spec)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, built.Name)
	}
	return nil
}

// withTmux packs a checkout into scratch as a run does, so that the run finds the image.
func withTmux(spec image.Spec, versions []string, scratch string) ([]image.Spec, error) {
	if at := slices.Index(versions, "all"); at >= 0 {
		versions = slices.Replace(versions, at, at+1, condition.TmuxVersions()...)
	}
	if len(versions) == 0 {
		return []image.Spec{spec}, spec.Check()
	}
	var specs []image.Spec
	for _, version := range versions {
		tmux, err := condition.Parse(condition.Tmux, version)
		if err != nil {
			return nil, err
		}
		next := spec
		if !condition.IsPath(condition.Tmux, tmux) {
			next.Tmux = tmux
		} else if hash, err := prepare.StoreTool(scratch, tmux); err != nil {
			return nil, err
		} else {
			next.TmuxSource = store.OpenArchives(scratch).Path(hash)
		}
		if err := next.Check(); err != nil {
			return nil, err
		}
		specs = append(specs, next)
	}
	return specs, nil
}

// SaveImages writes the named images, or else all that trials run in, and gives their names.
func SaveImages(ctx context.Context, connect Connect, path string, named []string) ([]string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.Inputf("cannot write %s: it is not a regular file", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o644))
	if err != nil {
		return nil, fault.Inputf("cannot write %s: %w", path, err)
	}
	defer file.Cleanup() //nolint:errcheck // only a temporary file is at stake
	lab, err := connect()
	if err != nil {
		return nil, err
	}
	names, err := imagesToSave(ctx, lab.Engine, lab.Images, named)
	if err != nil {
		return nil, err
	}
	if err := save(ctx, lab.Engine, names, file, filepath.Ext(path)); err != nil {
		return nil, fmt.Errorf("save to %s: %w", path, err)
	}
	return names, file.CloseAtomicallyReplace()
}

func imagesToSave(ctx context.Context, e *engine.Engine, b *image.Builder, named []string) ([]string, error) {
	for _, name := range named {
		if _, found, err := e.Inspect(ctx, name); err != nil {
			return nil, err
		} else if !found {
			return nil, fault.Inputf("the engine has no image %s; see `racelab images`", name)
		}
	}
	if len(named) > 0 {
		return named, nil
	}
	images, err := b.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, one := range images {
		if !image.IsBuildStage(one.Name) {
			named = append(named, one.Name)
		}
	}
	if len(named) == 0 {
		return nil, errors.New("there are no images to save; build some with `racelab images build`")
	}
	return named, nil
}

func save(ctx context.Context, e *engine.Engine, names []string, to io.Writer, extension string) error {
	if extension != ".gz" && extension != ".tgz" {
		return e.Save(ctx, names, to)
	}
	compressed, err := gzip.NewWriterLevel(to, gzip.BestSpeed)
	if err != nil {
		return err
	}
	return errors.Join(e.Save(ctx, names, compressed), compressed.Close())
}

// LoadImages reads what SaveImages wrote, and gives the images' names.
func LoadImages(ctx context.Context, connect Connect, path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Inputf("%w", err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, fault.Inputf("%s is a directory; give the file that `racelab images save` wrote", path)
	}
	lab, err := connect()
	if err != nil {
		return nil, err
	}
	names, err := lab.Engine.Load(ctx, file)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", path, err)
	}
	return names, lab.Images.Adopt(ctx, names)
}
