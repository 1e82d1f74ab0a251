// Package store is the stored format of a run. The runner appends to it, and every summary,
// verdict and report is computed from it alone.
package store

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
)

// Format is the version of every file that racelab reads back.
const Format = 1

// Kind is the command that made a run.
type Kind string

// The kinds of run.
const (
	KindRun     Kind = "run"
	KindCompare Kind = "compare"
	KindHunt    Kind = "hunt"
	KindBisect  Kind = "bisect"
	KindSweep   Kind = "sweep"
)

// Ending is why a run stopped. It is empty for a run that is live or was killed.
type Ending string

// The endings.
const (
	Finished    Ending = "finished"
	Interrupted Ending = "interrupted"
	OutOfBudget Ending = "budget"
	FailedFast  Ending = "fail-fast"
	Faulted     Ending = "fault"
)

// Manifest says how a run was made.
type Manifest struct {
	Format   int       `json:"format"`
	Kind     Kind      `json:"kind"`
	Version  string    `json:"racelab"`
	Command  []string  `json:"command"` // the arguments after the program's name
	Seed     uint64    `json:"seed"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended,omitzero"`
	Ending   Ending    `json:"ending,omitempty"`
	Hosts    []Host    `json:"hosts"` // more than one after a merge
	Subjects []Subject `json:"subjects"`
	// Sequential says that results could decide when to stop, so intervals must be valid at every look.
	Sequential bool     `json:"sequential,omitempty"`
	Faults     []string `json:"faults,omitempty"` // what the lab could not do
	Shards     *Shards  `json:"shards,omitempty"`
	// Name is that of the directory which racelab made. A copy or a bundle lies under another.
	Name  string     `json:"name,omitempty"`
	Sweep *SweepFile `json:"sweep_file,omitempty"`
}

// NamelessHosts copies the hosts without their names, for what may be posted or committed.
func (m Manifest) NamelessHosts() (hosts []Host) {
	for _, host := range m.Hosts {
		host.Name = ""
		hosts = append(hosts, host)
	}
	return hosts
}

// Shards says which parts of a split plan a run contains.
type Shards struct {
	Plan  string `json:"plan"` // a hash of the whole plan
	Of    int    `json:"of"`
	Parts []int  `json:"parts"` // from 1, in the order of Manifest.Hosts
}

// Host is the engine's machine.
type Host struct {
	Name    string `json:"name"`
	Engine  string `json:"engine"`
	OS      string `json:"os"`
	Kernel  string `json:"kernel"`
	Arch    string `json:"arch"` // as GOARCH spells it
	CPUs    int    `json:"cpus"`
	Cgroup  string `json:"cgroup"`
	Storage string `json:"storage"`
}

// Kind leaves out the kernel and the engine's version, which change weekly on hosted runners.
func (h Host) Kind() string {
	return fmt.Sprintf("%s, %d %s, cgroup %s", h.Arch, h.CPUs, english.PluralWord(h.CPUs, "CPU", "CPUs"), h.Cgroup)
}

// Subject is a scenario together with the files that it ran on.
type Subject struct {
	ID    string `json:"id"` // a hash of the rest
	Name  string `json:"name"`
	About string `json:"about,omitempty"`
	// Written is the scenario with the flags applied. With Revision it is enough to build the subject again.
	Written string `json:"written"`
	// AsRun is Written with go test turned into runs of compiled programs. With the store it needs no compiler.
	AsRun string `json:"as_run"`
	// Files and Programs are hashes of tar archives in the store, for wire.WorkDir and wire.BinDir.
	Files       string               `json:"files,omitempty"`
	Programs    string               `json:"programs,omitempty"`
	Shims       map[string]wire.Shim `json:"shims,omitempty"`        // by the value on the shim axis
	ToolSources map[string]string    `json:"tmux_sources,omitempty"` // value on the tmux axis -> hash in the store
	// Lang is LANG in the lab's own image. A subject that was stored without one runs without one.
	Lang string `json:"lang,omitempty"`
	// LikeCI is false in a subject that was stored when trials ran as root, with only loopback. It still runs so.
	LikeCI bool `json:"like_ci,omitempty"`
	// Go is the version that compiled the tests, by variant of the build. Trials have that toolchain.
	Go       map[string]string `json:"go,omitempty"`
	RunsGo   bool              `json:"runs_go,omitempty"` // the tests seem to run go, so trials have the project's modules too
	Above    *Above            `json:"above,omitempty"`
	Revision *Revision         `json:"revision,omitempty"`
	Identity Identity          `json:"identity,omitzero"`
	// RecipeTest is the test that the recipe of run --under made fail. It is no part of ID.
	RecipeTest string `json:"recipe_test,omitempty"`
	// Withheld is set where Written and AsRun were stored without values that they had. It is no part of ID.
	Withheld *Withheld `json:"withheld,omitempty"`
}

// Withheld has the values given with --env, which only their giver's key opens.
type Withheld struct {
	Keys   []string `json:"keys"`
	Sealed []byte   `json:"sealed"`
}

// Above is what lies above a subject's files, for Go tests that go up from them. Its paths are from the project's root.
type Above struct {
	Place string `json:"place"` // of the subject's own files
	Dir   string `json:"dir"`
	Files string `json:"files,omitempty"` // the hash of Dir's archive, without Place; "" if it could not be copied
}

// FilesAbove is the hash of that archive, or "".
func (s Subject) FilesAbove() string { return lo.FromPtr(s.Above).Files }

// Revision is where in git a subject's files came from.
type Revision struct {
	Commit string `json:"commit"`
	Dir    string `json:"dir"`             // the copied directory, from the repository's root
	Dirty  bool   `json:"dirty,omitempty"` // a copied or compiled file is not as the commit has it
}

// Cell is one arm under one condition. It is stored before its first trial.
type Cell struct {
	ID        string              `json:"id"` // SCENARIO/ARM/CONDITION, and #STAGE where it has one
	Subject   string              `json:"subject"`
	Scenario  string              `json:"scenario"`
	Arm       string              `json:"arm"`        // as reports call it
	StepsFrom string              `json:"steps_from"` // the scenario's arm; compare calls its arms base and head
	About     string              `json:"about,omitempty"`
	Condition condition.Condition `json:"condition"`
	Stage     string              `json:"stage,omitempty"` // a strategy's side measurement; empty for the cells that a report leads with
	Expect    condition.Expect    `json:"expect"`
	Planned   int                 `json:"planned,omitempty"` // 0 where a strategy decides as it goes
	TimeoutMS float64             `json:"timeout_ms"`
	Host      int                 `json:"host,omitempty"` // index into Manifest.Hosts
}

// Container is what one container was made from, and what its agent found. It is stored before its first trial.
type Container struct {
	Number    int           `json:"number"` // from 1, within the run
	Image     string        `json:"image"`
	ImageID   string        `json:"image_id"`
	ToolBuild string        `json:"tmux_build,omitempty"` // build options, or the package's version
	Arch      string        `json:"arch,omitempty"`       // the image's, where the engine had to emulate it
	Observed  wire.Observed `json:"observed"`
}

// Tool says which version of the pinned tool the container had, and how that was built.
func (c Container) Tool() string {
	return strings.Join(lo.Compact([]string{c.Observed.Tmux, c.ToolBuild}), ", ")
}

// Block is consecutive trials of one cell in one container. It is stored after its last trial.
type Block struct {
	Number    int        `json:"number"` // from 1, within the run
	Cell      string     `json:"cell"`
	Container int        `json:"container"`
	Usage     wire.Usage `json:"usage"`
}
