// Package plan expands a scenario's matrix into cells, and puts their trials in a seeded, interleaved order.
package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// What applies where neither a scenario nor a flag says.
const (
	DefaultTrials  = 20
	DefaultTimeout = time.Minute
)

// Subject is a scenario that is ready to run, with the files that it runs on.
type Subject struct {
	Scenario *scenario.Scenario // as run
	Stored   store.Subject
	// Statements is nil unless this process has rewritten the subject's Go tests, or listed its lines for the JVM or Node.
	Statements *wire.Table
	Sources    map[string][]byte // of the copied files that Statements names, as the user wrote them
	// Linked has the packages of Go tests that were rewritten or only listed. It is nil if other Go source may matter too.
	Linked []gotest.Package
	// Images has, by condition, the id of an image that an earlier run used. It is used again if the engine still has it.
	Images map[string]string
}

// HasLines reports whether its statements are lines for the JVM or Node.
func (s *Subject) HasLines() bool { return s.Statements != nil && s.Statements.Lines }

// Source says which state of the user's files a subject is made from.
type Source struct {
	Revision string // "" or "." for the working tree
	Patch    string // a file to apply on top
	// Rewrite asks for Go tests whose statements can be held, even if no condition of the scenario holds one.
	Rewrite bool
	// Search asks for such tests with their dependencies too, and with a runtime that can skip idle time.
	Search bool
	// Unbuilt asks only what the Go tests would be compiled from. Such a subject cannot run.
	Unbuilt bool
	// Edited says that the code may have changed since a recipe was made. A statement that a hold names
	// by its text may then be gone, and that hold never fires.
	Edited bool
	// AsBefore asks for a subject that is not LikeCI, and NoLang for one that has no LANG either.
	AsBefore, NoLang bool
}

// Beside asks for the kind of machine that a stored subject had. The user and the locale both move a trial's time.
func (s Source) Beside(stored store.Subject) Source {
	s.AsBefore, s.NoLang = !stored.LikeCI, !stored.LikeCI && stored.Lang == ""
	return s
}

// Load makes a stored subject ready to run again.
func Load(stored store.Subject) (*Subject, error) {
	asRun, err := scenario.Parse(stored.Name+".yaml", []byte(stored.AsRun))
	if err != nil {
		return nil, fmt.Errorf("read the stored scenario: %w", err)
	}
	return &Subject{Scenario: asRun, Stored: stored}, nil
}

// Cell is one arm under one condition.
type Cell struct {
	store.Cell
	Subject *Subject
}

// Stored makes a cell of a stored run ready to run again.
func Stored(run *store.Run, cell store.Cell) (*Cell, error) {
	stored, found := run.Subject(cell.Subject)
	if !found {
		return nil, fault.Inputf("%s is damaged: its manifest lacks the scenario of %s", run.Dir, cell.ID)
	}
	subject, err := Load(stored)
	return &Cell{Cell: cell, Subject: subject}, err
}

// NewCell puts one of the subject's arms under a condition. It plans no trials.
func NewCell(subject *Subject, arm string, under condition.Condition) *Cell {
	if under == nil {
		under = condition.Condition{}
	}
	cell := &Cell{Subject: subject, Cell: store.Cell{
		Subject:   subject.Stored.ID,
		Scenario:  subject.Scenario.Name,
		Arm:       arm,
		StepsFrom: arm,
		Condition: under,
		Expect:    condition.Expect{Kind: condition.Passes},
		TimeoutMS: wire.Milliseconds(cmp.Or(subject.Scenario.Timeout, DefaultTimeout)),
	}}
	if written, err := subject.Scenario.Arm(arm); err == nil {
		cell.About, cell.Expect = written.About, written.Expected(under)
	}
	// A value that cannot be filled in is refused by Cells, or else before the cell's container starts.
	if own, err := cell.Does(); err == nil {
		cell.TimeoutMS = wire.Milliseconds(cmp.Or(own.Timeout, DefaultTimeout))
	}
	return cell.changed(func(*Cell) {})
}

// Does gives the scenario as this cell runs it: with one arm, and with nothing left to fill in.
func (c *Cell) Does() (*scenario.Scenario, error) {
	return c.Subject.Scenario.Under(c.StepsFrom, c.Condition)
}

// SetUpBy names the cell's arm if that has a before_all of its own, so that no other arm can share its container.
func (c *Cell) SetUpBy() string {
	if arm, err := c.Subject.Scenario.Arm(c.StepsFrom); err == nil && len(arm.BeforeAll) > 0 {
		return arm.Name
	}
	return ""
}

// As gives a copy whose arm has another name in reports.
func (c *Cell) As(arm string) *Cell { return c.changed(func(c *Cell) { c.Arm = arm }) }

// InStage gives a copy that is a strategy's side measurement.
func (c *Cell) InStage(stage string) *Cell { return c.changed(func(c *Cell) { c.Stage = stage }) }

// WithTimeout gives a copy with another time limit for each trial. Its id is the same.
func (c *Cell) WithTimeout(limit time.Duration) *Cell {
	return c.changed(func(c *Cell) { c.TimeoutMS = wire.Milliseconds(limit) })
}

// Timeout is the time limit of one trial.
func (c *Cell) Timeout() time.Duration { return wire.Duration(c.TimeoutMS) }

func (c *Cell) changed(change func(*Cell)) *Cell {
	twin := *c
	change(&twin)
	twin.ID = twin.Scenario + "/" + twin.Arm + "/" + twin.Condition.String()
	if twin.Stage != "" {
		twin.ID += "#" + twin.Stage
	}
	return &twin
}

// Cells lists every arm under every condition, with its trials planned.
func Cells(subject *Subject) ([]*Cell, error) {
	written := subject.Scenario
	conditions, err := condition.Expand(written.Matrix)
	if err != nil {
		return nil, err
	}
	if count := len(conditions) * len(written.Arms); count > condition.MaxCells {
		return nil, fault.Inputf("%s has %d cells (%d arms under %d conditions), and the limit is %d; use fewer values, or a list of smaller matrices",
			written.Name, count, len(written.Arms), len(conditions), condition.MaxCells)
	}
	var cells []*Cell
	for _, arm := range written.Arms {
		for _, under := range conditions {
			cell := NewCell(subject, arm.Name, under)
			if _, err := cell.Does(); err != nil {
				return nil, err
			}
			cell.Planned = cmp.Or(written.Trials, DefaultTrials)
			cells = append(cells, cell)
		}
	}
	return cells, nil
}

// Trials is how many the cells plan in all.
func Trials(cells []*Cell) int { return lo.SumBy(cells, func(c *Cell) int { return c.Planned }) }
