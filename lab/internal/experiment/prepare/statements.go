package prepare

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
)

// statementHolds lists those that any condition of the scenario has.
func statementHolds(s *scenario.Scenario) []wire.Hold {
	conditions, _ := condition.Expand(s.Matrix) // planning the cells reports a bad matrix
	holds := lo.FlatMap(conditions, func(c condition.Condition, _ int) []wire.Hold { return c.Holds() })
	return slices.DeleteFunc(lo.Uniq(holds), wire.Hold.OnCall)
}

// wantsLines is true where the command may start a JVM or Node, and a hold or a search needs their lines.
func wantsLines(s *scenario.Scenario, from plan.Source) bool {
	return !usesGoTest(s) && (len(statementHolds(s)) > 0 || from.Rewrite && !runsPython(s))
}

// hooksFor gives nil for a plain build.
func hooksFor(s *scenario.Scenario, from plan.Source) *gotest.Hooks {
	holds := statementHolds(s)
	// A recipe gets the very library that the search had, which is then in the compiler's cache.
	from.Search = from.Search || slices.ContainsFunc(pinsOf(s), wire.Pin.NeedsLibrary)
	if !usesGoTest(s) || !from.Rewrite && !from.Search && len(holds) == 0 {
		return nil
	}
	// A dependency's file starts with its import path, so a recipe's holds work without the recipe's hold_in.
	dependencies := slices.Clone(s.HoldIn)
	for _, h := range holds {
		dependencies = append(dependencies, path.Dir(h.At.File), path.Dir(h.Until.File))
	}
	return &gotest.Hooks{Dependencies: dependencies, Search: from.Search, File: hook.File, Sources: map[string][]byte{}}
}

// keepTable puts the table beside the test binaries, where the agent reads it in this run and in every repeat.
func (m *Maker) keepTable(subject *plan.Subject, hooks *gotest.Hooks, binDir string) error {
	table := &hooks.Rewriter.Table
	table.Index()
	subject.Statements, subject.Sources = table, hooks.Sources
	unexpected := lo.Filter(table.Left, func(left wire.Left, _ int) bool { return left.First == 0 && left.Why != rewrite.Generated })
	for _, alike := range lo.PartitionBy(unexpected, func(left wire.Left) string { return left.Why }) {
		if files := lo.Map(alike, func(left wire.Left, _ int) string { return left.File }); m.Note != nil && !hooks.Search {
			m.Note(fmt.Sprintf("nothing can be held in %s: %s", strings.Join(files, ", "), alike[0].Why))
		}
	}
	text, err := json.Marshal(table)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(binDir, wire.TableFile), text, 0o644)
}

// checkStatements refuses a hold that could never fire, unless an edit may have removed its statement.
func checkStatements(subject *plan.Subject, from plan.Source) error {
	for _, name := range subject.Scenario.HoldIn {
		tree := strings.TrimSuffix(name, "/...")
		inTree := func(s wire.Statement) bool { return s.Package == tree || strings.HasPrefix(s.Package, tree+"/") }
		if subject.Statements != nil && !from.Edited && !slices.ContainsFunc(subject.Statements.Statements, inTree) {
			return fault.Inputf("--hold-in %s: the tests link no such package that can be held; `go list -deps -test` lists them", name)
		}
	}
	for _, h := range statementHolds(subject.Scenario) {
		if subject.Statements == nil || subject.HasLines() && h.At.InGo() {
			return fault.Inputf("hold %s: a statement can be held only in your source for the JVM or Node, or where the command is `go test`, with no shell or script around it", h)
		}
		if _, err := subject.Statements.Aim(h); err != nil && (!from.Edited || h.At.Text == "" && h.Kind == 0) {
			return fault.Inputf("hold %s: %w", h, err)
		}
	}
	return checkPins(subject, from)
}
