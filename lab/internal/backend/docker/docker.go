// Package docker is the real back end: it joins a cell to its image, the engine and the agent.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/prepare"
	"github.com/racelab/racelab/lab/internal/store"
)

// The limits of a container, where the scenario gives none.
const (
	DefaultProcesses = 2048
	DefaultMemory    = 4 << 30
	DefaultTempSize  = 1 << 30
)

// Backend implements experiment.Backend.
type Backend struct {
	*prepare.Maker
	Engine   *engine.Engine
	Images   *image.Builder
	archives store.Archives

	cpuIDs    atomic.Pointer[[]int] // as the first container without a cpuset saw them
	noCPUSets atomic.Bool

	built sync.Map // imageKey to *builtImage

	mu     sync.Mutex
	agents map[string]string // paths, by architecture
}

type imageKey struct{ subject, image, setupEnv, earlier, goVersion string }

// builtImage has a lock of its own, so that other images can be built meanwhile.
type builtImage struct {
	sync.Mutex
	image.Image
}

// Open connects to the engine. Subjects keep their files under resultsDir.
func Open(ctx context.Context, resultsDir, cacheDir string, note func(string)) (*Backend, error) {
	eng, err := engine.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := eng.Watchdog(); err != nil {
		return nil, errors.Join(err, eng.Close())
	}
	return on(eng, resultsDir, cacheDir, note), nil
}

func on(eng *engine.Engine, resultsDir, cacheDir string, note func(string)) *Backend {
	b := &Backend{
		Engine: eng, Images: image.NewBuilder(eng, cacheDir, note), archives: store.OpenArchives(resultsDir),
		agents: map[string]string{},
	}
	b.Maker = &prepare.Maker{Arch: eng.Host().Arch, CompileC: b.compileC, ResultsDir: resultsDir, CacheDir: cacheDir, Note: note}
	return b
}

// Close removes every container that is left.
func (b *Backend) Close() error { return b.Engine.Close() }

// Host describes the engine's machine.
func (b *Backend) Host() store.Host { return b.Engine.Host() }

// Now is the real time.
func (*Backend) Now() time.Time { return time.Now() }

// Prepare builds the agent and the cell's image.
func (b *Backend) Prepare(ctx context.Context, cell *plan.Cell) error {
	var early sync.WaitGroup
	defer early.Wait()
	// The image nearly always takes this agent. An error comes again below.
	early.Go(func() { _, _ = b.agentFor(ctx, b.Host().Arch) })
	built, err := b.imageOf(ctx, cell)
	if err == nil {
		_, err = b.agentFor(ctx, cmp.Or(foreignArch(built.Arch, b.Host().Arch), b.Host().Arch))
	}
	return err
}

func (b *Backend) imageOf(ctx context.Context, cell *plan.Cell) (image.Image, error) {
	spec, err := ImageSpec(cell, b.archives)
	if err != nil {
		return image.Image{}, err
	}
	key := imageKey{
		cell.Subject.Stored.ID, cell.Condition.ImageKey(), strings.Join(spec.Env, "\x00"), cell.Subject.Images[cell.Condition.String()], cell.GoVersion(),
	}
	entry, _ := b.built.LoadOrStore(key, new(builtImage))
	built := entry.(*builtImage)
	built.Lock()
	defer built.Unlock()
	if built.ID == "" && key.earlier != "" {
		earlier, found, err := b.Engine.Inspect(ctx, key.earlier)
		if err != nil {
			return image.Image{}, err
		}
		if found {
			built.Image = image.Image{Name: key.earlier, ID: key.earlier, Arch: earlier.Arch, User: earlier.User}
		}
	}
	if built.ID == "" {
		built.Image, err = b.ensureWithGo(ctx, cell, spec)
	}
	return built.Image, err
}

// ImageSpec says what the cell's image is made of, but for Go.
func ImageSpec(cell *plan.Cell, archives store.Archives) (image.Spec, error) {
	written, stored := cell.Subject.Scenario, cell.Subject.Stored
	spec := image.Spec{
		Base: cell.Condition.Image(), Runner: stored.LikeCI, Packages: written.Packages, Tmux: cell.Condition.Tmux(), Setup: written.Setup,
	}
	if hash, ok := stored.ToolSources[spec.Tmux]; ok {
		spec.Tmux, spec.TmuxSource = "", archives.Path(hash)
	}
	if written.Setup == "" {
		return spec, nil
	}
	if stored.Files != "" {
		spec.Files = archives.Path(stored.Files)
	}
	var err error
	spec.Env, err = cell.SetupEnv()
	spec.Env = append(cell.Locale(), spec.Env...)
	return spec, err
}

// Start makes a container for the block's cell, and has its agent set it up.
func (b *Backend) Start(ctx context.Context, block plan.Block, cpuset []int) (experiment.Container, store.Container, error) {
	cell := block.Cell
	built, err := b.imageOf(ctx, cell)
	if err != nil {
		return nil, store.Container{}, err
	}
	setup, layers, err := Setup(cell, b.archives)
	if err != nil {
		return nil, store.Container{}, err
	}
	written, err := cell.Does()
	if err != nil {
		return nil, store.Container{}, err
	}
	if cpuset, err = b.cpusAt(ctx, cpuset); err != nil {
		return nil, store.Container{}, err
	}
	foreign := foreignArch(built.Arch, b.Host().Arch)
	setup.Filtered = block.Filtered()
	if setup.Machine != nil && !written.Root {
		setup.Machine.User = cmp.Or(setup.Machine.User, built.User)
	}
	s, observed, err := b.startAgent(ctx, cmp.Or(foreign, b.Host().Arch), engine.Spec{
		Image: built.ID, Layers: layers,
		CPUs: cell.Condition.CPUs(), CPUSet: cpuset, Network: written.Network, LikeCI: setup.Machine != nil,
		Processes: cmp.Or(written.Processes, DefaultProcesses),
		Memory:    cmp.Or(written.Memory, DefaultMemory),
		TempSize:  cmp.Or(written.TempSize, DefaultTempSize),
	}, setup)
	if err != nil {
		return nil, store.Container{}, err
	}
	return s, store.Container{Image: built.Name, ImageID: built.ID, Arch: foreign, ToolBuild: built.ToolBuild, Observed: observed}, nil
}

// Setup gives the agent's setup for a cell, and the archives that it unpacks: their paths on the host by their names.
func Setup(cell *plan.Cell, archives store.Archives) (wire.Setup, map[string]string, error) {
	setup, err := cell.Setup()
	if err != nil {
		return setup, nil, err
	}
	stored := cell.Subject.Stored
	hashes := map[string]string{wire.BinDir: stored.Programs}
	// An image with a setup command already contains the files, as that command left them.
	if cell.Subject.Scenario.Setup == "" {
		hashes[wire.WorkDir] = stored.Files
	}
	if stored.Above != nil {
		hashes[path.Join(wire.ProjectDir, stored.Above.Dir)] = stored.Above.Files
	}
	layers := map[string]string{}
	for _, into := range slices.Sorted(maps.Keys(hashes)) {
		hash := hashes[into]
		if hash == "" {
			continue
		}
		if !archives.Has(hash) {
			return setup, nil, fmt.Errorf("the files of %s are no longer stored: %s is missing", stored.Name, archives.Path(hash))
		}
		name := fmt.Sprint(len(layers), ".tar")
		layers[name] = archives.Path(hash)
		setup.Layers = append(setup.Layers, wire.Layer{Archive: path.Join(wire.LayerDir, name), Into: into})
	}
	return setup, layers, nil
}
