package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

// Engine is what building needs of package engine.
type Engine interface {
	Host() store.Host
	Inspect(ctx context.Context, name string) (image engine.Image, found bool, err error)
	Images(ctx context.Context) ([]engine.Image, error)
	CanPull(ctx context.Context, name string) error
	Pull(ctx context.Context, name string) error
	Tag(ctx context.Context, name, newName string) error
	Untag(ctx context.Context, name string) error
	Build(ctx context.Context, b engine.Build) error
	Once(ctx context.Context, job engine.Job) error
	Bake(ctx context.Context, bake engine.Bake) error
}

const (
	tmuxLabel     = "racelab.tmux"
	tmuxBuildFile = "/opt/racelab/tmux-build" // written by build-tmux.sh
	lockRetry     = 100 * time.Millisecond
)

// Builder makes images. It is safe for use by several goroutines, and beside other processes with the same cache.
type Builder struct {
	engine   Engine
	cacheDir string
	lockDir  string
	note     func(string)

	// turns has a channel for each image, so that only a wait for another racelab is worth a note.
	turns sync.Map
	setup sync.Mutex // a user's commands may share something outside their containers

	mu    sync.Mutex
	inUse *flock.Flock // shared from the first Ensure on, so that RemoveAll leaves a live run's images
}

// NewBuilder returns a Builder that calls note, which may be nil, before each slow step.
func NewBuilder(e Engine, cacheDir string, note func(string)) *Builder {
	if note == nil {
		note = func(string) {}
	}
	lockDir := filepath.Join(cacheDir, "locks")
	return &Builder{engine: e, cacheDir: cacheDir, lockDir: lockDir, note: note, inUse: flock.New(filepath.Join(lockDir, "images"))}
}

// Ensure returns the image of a Spec, and builds the steps to it that the engine lacks.
func (b *Builder) Ensure(ctx context.Context, s Spec) (Image, error) {
	if err := s.Check(); err != nil {
		return Image{}, err
	}
	if err := b.markInUse(ctx); err != nil {
		return Image{}, err
	}
	base := labBase()
	if s.Base != "" {
		own, err := b.UserBase(ctx, s.Base)
		if err != nil {
			return Image{}, err
		}
		base = &step{name: s.Base, identity: own.ID, user: own.User}
	}
	last, err := recipe(s, base)
	if err != nil {
		return Image{}, err
	}
	var built engine.Image
	if s.Setup == "" {
		built, err = b.ensureStep(ctx, last)
	} else {
		built, err = b.ensureSetup(ctx, s, last)
	}
	if err != nil {
		return Image{}, cmp.Or(ctx.Err(), err)
	}
	result := Image{Name: built.Name, ID: built.ID, Arch: built.Arch, User: built.User}
	switch {
	case s.systemTmux():
		result.ToolBuild = "the distribution's package"
	case s.Tmux != "" || s.TmuxSource != "":
		result.ToolBuild = built.Labels[tmuxLabel]
	}
	return result, nil
}

func (b *Builder) markInUse(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := os.MkdirAll(b.lockDir, 0o755); err != nil {
		return fmt.Errorf("make the cache directory (RACELAB_CACHE names another): %w", err)
	}
	_, err := b.inUse.TryRLockContext(ctx, lockRetry)
	return err
}

// ensure calls build unless the image exists, or comes to exist while another racelab has its lock.
func (b *Builder) ensure(ctx context.Context, name string, build func() error) (engine.Image, error) {
	image, found, err := b.engine.Inspect(ctx, name)
	if found || err != nil {
		return image, err
	}
	entry, _ := b.turns.LoadOrStore(name, make(chan struct{}, 1))
	turn := entry.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return image, ctx.Err()
	}
	lock := flock.New(filepath.Join(b.lockDir, strings.NewReplacer(":", "-", "/", "-").Replace(name)))
	defer lock.Close()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		b.note("waiting for " + name + ", which is already being built")
		_, err = lock.TryLockContext(ctx, lockRetry)
	}
	if err != nil {
		return image, err
	}
	if image, found, err = b.engine.Inspect(ctx, name); found || err != nil {
		return image, err
	}
	if err := build(); err != nil {
		return image, err
	}
	if image, found, err = b.engine.Inspect(ctx, name); err == nil && !found {
		err = fmt.Errorf("the engine ended its work on %s without making the image", name)
	}
	return image, err
}

// UserBase gives one of the user's own images, which it pulls if the engine lacks it.
func (b *Builder) UserBase(ctx context.Context, name string) (engine.Image, error) {
	if err := b.markInUse(ctx); err != nil {
		return engine.Image{}, err
	}
	return b.ensure(ctx, name, func() error {
		b.note("pulling " + name)
		if err := b.engine.Pull(ctx, name); err != nil {
			return fmt.Errorf("the engine has no image %s and could not pull it; build it, or `docker load` it: %w", name, err)
		}
		return nil
	})
}

func (b *Builder) ensureStep(ctx context.Context, s *step) (engine.Image, error) {
	return b.ensure(ctx, s.name, func() error {
		switch {
		case s.dockerfile != "":
			return b.build(ctx, s)
		case s.name == labBase().name:
			return b.makeBase(ctx, debianBase, s.name)
		}
		return fmt.Errorf("the image %s was removed while in use", s.name)
	})
}

func (b *Builder) build(ctx context.Context, s *step) error {
	earlier, earlierCtx := errgroup.WithContext(ctx)
	for _, from := range s.from {
		earlier.Go(func() error {
			_, err := b.ensureStep(earlierCtx, from)
			return err
		})
	}
	if err := earlier.Wait(); err != nil {
		return err
	}
	build := engine.Build{Name: s.name, Files: s.context(), Args: s.buildArgs()}
	if s.source != "" {
		build.HostFiles = map[string]string{sourceFile: s.source}
	}
	if tmux := s.from["TMUX"]; tmux != nil {
		// Which of a pin's sources was used is known only to the build.
		var how strings.Builder
		if err := b.engine.Once(ctx, engine.Job{Image: tmux.name, Args: []string{"cat", tmuxBuildFile}, Stdout: &how}); err != nil {
			return fmt.Errorf("read how tmux was built: %w", err)
		}
		build.Labels = map[string]string{tmuxLabel: strings.TrimSpace(how.String())}
	}
	if s.about != "" {
		b.note(s.about + " (once)")
	}
	if s.archive != nil {
		scratch, err := os.MkdirTemp("", "racelab-layer-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		path, err := s.archive.Make(ctx, scratch)
		if err != nil {
			return fmt.Errorf("%s failed: %w: %w", s.about, ErrNoArchive, err)
		}
		build.HostFiles = map[string]string{sourceFile: path}
	}
	if err := b.engine.Build(ctx, build); err != nil {
		return fmt.Errorf("%s failed: %w", cmp.Or(s.about, "building "+s.name), err)
	}
	return nil
}

func (b *Builder) ensureSetup(ctx context.Context, s Spec, on *step) (engine.Image, error) {
	var files string
	if s.Files != "" {
		var err error
		if files, err = hashFile(s.Files); err != nil {
			return engine.Image{}, err
		}
	}
	name := nameOf("setup", append([]string{on.identity, s.Setup, files}, s.Env...)...)
	return b.ensure(ctx, name, func() error {
		if _, err := b.ensureStep(ctx, on); err != nil {
			return err
		}
		b.setup.Lock()
		defer b.setup.Unlock()
		b.note("running the setup command (again only when it, the files or the image change)")
		err := b.engine.Bake(ctx, engine.Bake{Image: on.name, Name: name, Command: s.setupCommand(), Env: s.Env, Dir: wire.WorkDir, Files: s.Files})
		if failed, ok := errors.AsType[*engine.ExitError](err); ok {
			return fault.Buildf("the setup command `%s` failed: %w", s.Setup, failed)
		}
		return err
	})
}
