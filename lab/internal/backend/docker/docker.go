// Package docker is the real lab behind the runner: it joins a cell to its image, the engine and the agent.
package docker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// The limits of a container, where the scenario gives none.
const (
	DefaultProcesses = 2048
	DefaultMemory    = 4 << 30
	DefaultTempSize  = 1 << 30
)

// Rig implements runner.Lab.
type Rig struct {
	engine   *engine.Engine
	images   *image.Builder
	archives store.Archives
	agent    func() (string, error)

	mu    sync.Mutex
	built map[imageKey]image.Image
}

type imageKey struct{ subject, base, tmux, earlier string }

// New makes a rig whose subjects keep their files in store.
func New(ctx context.Context, eng *engine.Engine, images *image.Builder, archives store.Archives, cacheDir string) *Rig {
	return &Rig{
		engine: eng, images: images, archives: archives, built: map[imageKey]image.Image{},
		agent: sync.OnceValues(func() (string, error) { return agent.Binary(ctx, eng.Host().Arch, cacheDir) }),
	}
}

// CPUs is how many the engine has.
func (r *Rig) CPUs() int { return r.engine.Host().CPUs }

// Prepare builds the agent and the cell's image.
func (r *Rig) Prepare(ctx context.Context, cell *plan.Cell) error {
	if _, err := r.agent(); err != nil {
		return err
	}
	_, err := r.imageOf(ctx, cell)
	return err
}

func (r *Rig) imageOf(ctx context.Context, cell *plan.Cell) (image.Image, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := imageKey{cell.Subject.Stored.ID, cell.Condition.Image(), cell.Condition.Tmux(), cell.Subject.Images[cell.Condition.String()]}
	if built, ok := r.built[key]; ok {
		return built, nil
	}
	if key.earlier != "" {
		_, found, err := r.engine.Inspect(ctx, key.earlier)
		if err != nil {
			return image.Image{}, err
		}
		if found {
			r.built[key] = image.Image{Name: key.earlier, ID: key.earlier}
			return r.built[key], nil
		}
	}
	spec, err := ImageSpec(cell, r.archives)
	if err != nil {
		return image.Image{}, err
	}
	built, err := r.images.Ensure(ctx, spec)
	if err == nil {
		r.built[key] = built
	}
	return built, err
}

// ImageSpec says what the cell's image is made of.
func ImageSpec(cell *plan.Cell, archives store.Archives) (image.Spec, error) {
	written, stored := cell.Subject.Scenario, cell.Subject.Stored
	spec := image.Spec{Base: cell.Condition.Image(), Packages: written.Packages, Tmux: cell.Condition.Tmux(), Setup: written.Setup}
	if hash, ok := stored.TmuxSources[spec.Tmux]; ok {
		spec.Tmux, spec.TmuxSource = "", archives.Path(hash)
	}
	if written.Setup == "" {
		return spec, nil
	}
	if stored.Files != "" {
		spec.Files = archives.Path(stored.Files)
	}
	var err error
	spec.Env, err = cell.Subject.Env()
	return spec, err
}

// Start makes a container for the cell.
func (r *Rig) Start(ctx context.Context, cell *plan.Cell, cpuset []int) (*experiment.Started, error) {
	agentPath, err := r.agent()
	if err != nil {
		return nil, err
	}
	built, err := r.imageOf(ctx, cell)
	if err != nil {
		return nil, err
	}
	setup, layers, err := Setup(cell, r.archives)
	if err != nil {
		return nil, err
	}
	written := cell.Subject.Scenario
	container, err := r.engine.Start(ctx, engine.Spec{
		Image: built.ID, Agent: agentPath, Layers: layers,
		CPUs: cell.Condition.CPUs(), CPUSet: cpuset, Network: written.Network,
		Processes: cmp.Or(written.Processes, DefaultProcesses),
		Memory:    cmp.Or(written.Memory, DefaultMemory),
		TempSize:  cmp.Or(written.TempSize, DefaultTempSize),
	})
	if err != nil {
		return nil, err
	}
	return &experiment.Started{
		Stream: container, Setup: setup,
		Made: store.Container{Image: built.Name, ImageID: built.ID, TmuxBuild: built.TmuxBuild},
	}, nil
}

// Setup gives the agent's setup for a cell, and the archives that it unpacks: their paths on the host by their names.
func Setup(cell *plan.Cell, archives store.Archives) (wire.Setup, map[string]string, error) {
	setup, err := cell.Setup()
	if err != nil {
		return setup, nil, err
	}
	stored := cell.Subject.Stored
	hashes := map[string]string{wire.BinDir: stored.Programs}
	// An image with a setup command already holds the files, as that command left them.
	if cell.Subject.Scenario.Setup == "" {
		hashes[wire.WorkDir] = stored.Files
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
		name := path.Base(into) + ".tar"
		layers[name] = archives.Path(hash)
		setup.Layers = append(setup.Layers, wire.Layer{Archive: path.Join(wire.LayerDir, name), Into: into})
	}
	return setup, layers, nil
}
