// Package sim is the back end of every test that needs no Docker. Its trials fail at known rates, or as a
// script says, on a simulated clock. Tests drive the real experiment and the real methods through it.
package sim

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/prepare"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Backend implements experiment.Backend. Set its fields before the first trial.
type Backend struct {
	Machine store.Host
	// Script gives each trial's whole result. It runs concurrently where blocks do. An error ends the block:
	// an *experiment.LostError as a lost container does, an *experiment.Fault as the agent's refusal does.
	// An empty Status passes, and an MS of 0 is TrialTime. The default is ByRate.
	Script func(Request) (experiment.Result, error)
	// Build, if set, may change a subject as it is made, or refuse it.
	Build func(made *plan.Subject, from plan.Source) error
	// Refuse, if set, may fail to prepare a cell, as an image that does not build does.
	Refuse func(*plan.Cell) error
	// Started, if set, may change a new container.
	Started func(*Container)

	// Correlation is that of two trials in one container, in Fails.
	Correlation              float64
	TrialTime, ContainerTime time.Duration
	// TrialCPU, if set, is the CPU time that each trial is said to take.
	TrialCPU time.Duration
	// OtherWork is what each block is said to see of work outside its container.
	OtherWork *time.Duration
	// Sleeps makes trials pass real time, so that they overlap and can be cut short. Use it with testing/synctest.
	Sleeps bool

	// These count what has happened so far.
	Trials, Containers, Open int

	mu      sync.Mutex
	random  *rand.Rand
	rates   map[string]float64     // by cell
	sources map[string]plan.Source // by subject
	epoch   time.Time
	elapsed time.Duration
	moods   []float64 // the host's noise in each minute
}

// Request is one trial that a script is asked for.
type Request struct {
	plan.Block
	Number    int // from 1, within the cell
	Container *Container
}

// Container is a simulated one.
type Container struct {
	store.Container
	From             plan.Source // of its subject, if Make made that
	Trials, Failures int         // so far
	Spent            bool        // set it to give the container up after the trial
	Gone             bool        // set it to end the container while it is idle

	backend *Backend
	rates   map[string]float64 // its own, by cell
	mood    float64            // its own noise
}

// New has two CPUs, independent trials that take 50 ms, and containers that take 700 ms to start.
func New(seed uint64) *Backend {
	b := &Backend{
		Machine:   store.Host{Name: "sim", Arch: "amd64", CPUs: 2, Cgroup: "v2"},
		TrialTime: 50 * time.Millisecond, ContainerTime: 700 * time.Millisecond,
		random: rand.New(rand.NewPCG(seed, 1)), rates: map[string]float64{}, sources: map[string]plan.Source{}, epoch: time.Now(),
	}
	b.Script = b.ByRate
	return b
}

// Cell makes a cell, with containers of its own, that ByRate fails at a rate.
func (b *Backend) Cell(arm string, under condition.Condition, rate float64) *plan.Cell {
	id := arm + "/" + under.String()
	b.rates[id] = rate
	subject := &plan.Subject{Scenario: &scenario.Scenario{}, Stored: store.Subject{ID: id}}
	return &plan.Cell{Subject: subject, Cell: store.Cell{ID: id, Subject: id, Arm: arm, Condition: under}}
}

// ByRate is the script for cells that Cell made. Any other cell passes.
func (b *Backend) ByRate(r Request) (experiment.Result, error) {
	return FailIf(r.Fails(b.rates[r.Cell.ID])), nil
}

// Fails draws a trial that fails at a rate. With a Correlation, each container has its own rate around that.
func (r Request) Fails(rate float64) bool {
	c := r.Container
	c.backend.mu.Lock()
	defer c.backend.mu.Unlock()
	if c.backend.Correlation > 0 {
		if _, drawn := c.rates[r.Cell.ID]; !drawn {
			c.rates[r.Cell.ID] = stats.DrawRate(c.backend.random, rate, c.backend.Correlation)
		}
		rate = c.rates[r.Cell.ID]
	}
	return c.backend.random.Float64() < rate
}

// FailIf gives a plain failure or a plain pass.
func FailIf(failed bool) experiment.Result {
	if failed {
		return experiment.Result{Trial: store.Trial{Status: store.Fail, Outcome: "exit 1", Signature: "lost the race"}}
	}
	return experiment.Result{Trial: store.Trial{Status: store.Pass, Outcome: wire.OutcomePass}}
}

// Host is Machine.
func (b *Backend) Host() store.Host { return b.Machine }

// Now is the simulated time.
func (b *Backend) Now() time.Time {
	if b.Sleeps {
		return time.Now()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.epoch.Add(b.elapsed)
}

// Elapsed is the simulated time so far.
func (b *Backend) Elapsed() time.Duration { return b.Now().Sub(b.epoch) }

func (b *Backend) pass(ctx context.Context, d time.Duration) error {
	if b.Sleeps {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.elapsed += d
	return ctx.Err()
}

// Make gives a subject without files, whose id differs by scenario and source.
func (b *Backend) Make(_ context.Context, written *scenario.Scenario, from plan.Source) (*plan.Subject, error) {
	text := written.Encode()
	id := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, text, from)))[:16]
	files := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, text, from.Revision, from.Patch)))[:16]
	made := &plan.Subject{Scenario: written.Clone(), Stored: store.Subject{ID: id, Name: written.Name, Written: text, AsRun: text, Files: files}}
	made.Stored.LikeCI = !from.AsBefore
	var err error
	if b.Build != nil {
		err = b.Build(made, from)
	}
	made.Stored.Identity.Files = cmp.Or(made.Stored.Identity.Files, made.Stored.Files)
	prepare.IdentifySetting(&made.Stored, written)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sources[made.Stored.ID] = from
	return made, err
}

// Prepare asks Refuse.
func (b *Backend) Prepare(_ context.Context, cell *plan.Cell) error {
	if b.Refuse != nil {
		return b.Refuse(cell)
	}
	return nil
}

// Start makes a container that has every limit that was asked for.
func (b *Backend) Start(ctx context.Context, block plan.Block, cpuset []int) (experiment.Container, store.Container, error) {
	if err := b.pass(ctx, b.ContainerTime); err != nil {
		return nil, store.Container{}, err
	}
	c := &Container{backend: b, rates: map[string]float64{}}
	c.ImageID, c.Observed = "image", wire.Observed{CPUSet: cpuset, Processes: new(int64(100))}
	for cpu := 0; cpuset == nil && cpu < b.Machine.CPUs; cpu++ {
		c.Observed.CPUSet = append(c.Observed.CPUSet, cpu)
	}
	if quota := block.Cell.Condition.CPUs(); quota > 0 {
		c.Observed.CPUs = &quota
	}
	b.mu.Lock()
	b.Containers++
	b.Open++
	c.Number, c.From = b.Containers, b.sources[block.Cell.Subject.Stored.ID]
	b.mu.Unlock()
	if b.Started != nil {
		b.Started(c)
	}
	return c, c.Container, nil
}

// Run asks the script for each trial.
func (c *Container) Run(ctx context.Context, block plan.Block, first int, each func(experiment.Result) bool) (experiment.Done, error) {
	b := c.backend
	for number := first; number < first+block.Count && !c.Spent; number++ {
		result, err := b.Script(Request{Block: block, Number: number, Container: c})
		if err != nil {
			return experiment.Done{}, err
		}
		result.Status, result.MS = cmp.Or(result.Status, store.Pass), cmp.Or(result.MS, wire.Milliseconds(b.TrialTime))
		if err := b.pass(ctx, wire.Duration(result.MS)+b.tieBreak(block, result)); err != nil {
			return experiment.Done{}, err
		}
		b.mu.Lock()
		b.Trials++
		b.mu.Unlock()
		if c.Trials++; result.Status == store.Fail {
			c.Failures++
		}
		if !each(result) {
			break
		}
	}
	usage := wire.Usage{OwnWork: lo.EmptyableToPtr(b.TrialCPU * time.Duration(block.Count)), OtherWork: b.OtherWork}
	return experiment.Done{Spent: c.Spent, Usage: usage}, nil
}

// tieBreak keeps unlike trials that overlap from ending at one instant, in an order that no seed decides.
func (b *Backend) tieBreak(block plan.Block, result experiment.Result) time.Duration {
	if !b.Sleeps {
		return 0
	}
	text, _ := json.Marshal([]any{block.Cell.ID, block.Holds, block.Skipping, result.Status}) // plain data always encodes
	return time.Duration(crc32.ChecksumIEEE(text)) % (10 * time.Microsecond)
}

// Ended is Gone.
func (c *Container) Ended() bool { return c.Gone }

// Close counts the container out.
func (c *Container) Close() {
	c.backend.mu.Lock()
	defer c.backend.mu.Unlock()
	c.backend.Open--
}
