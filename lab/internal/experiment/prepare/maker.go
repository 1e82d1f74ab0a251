// Package prepare makes a scenario ready to run: it snapshots the user's files, compiles what needs
// compiling, and puts both in the store.
package prepare

import (
	"context"
	"io"
	"math"
	"os"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// Maker makes subjects for one architecture and one results directory.
type Maker struct {
	Arch string
	// CompileC is the back end's part in a build that this machine cannot link: see gotest.Target.
	CompileC   func(ctx context.Context, packages []string, job gotest.BuildJob) error
	ResultsDir string
	CacheDir   string
	Note       func(string)
}

// Make leaves the scenario and the user's files as they are.
func (m *Maker) Make(ctx context.Context, written *scenario.Scenario, from plan.Source) (*plan.Subject, error) {
	dir, err := written.FilesDir(m.CacheDir)
	if err != nil {
		return nil, err
	}
	portable, err := written.Portable(m.CacheDir)
	if err != nil {
		return nil, err
	}
	subject := &plan.Subject{Scenario: written.Clone(), Stored: store.Subject{
		Name: written.Name, About: written.About, Written: portable.Encode(), LikeCI: !from.AsBefore,
	}}
	if !from.NoLang {
		subject.Stored.Lang = "C.UTF-8"
	}
	subject.Scenario.Files = portable.Files
	if _, err := subject.Env(); err != nil {
		return nil, err
	}
	if err := m.storeAxisFiles(subject); err != nil {
		return nil, err
	}

	if dir != "" {
		tree, err := source.Checkout(ctx, dir, from.Revision, from.Patch, source.PackOptions{
			MaxBytes: written.MaxCopy, Results: m.ResultsDir, Linked: func() []string { return m.linkedIn(ctx, subject, dir) },
		})
		if err != nil {
			return nil, err
		}
		defer tree.Close()
		inputs := gotest.Inputs{Describe: (from.Rewrite && !from.Search || from.Unbuilt) && onlyGoTest(written)}
		if err := m.storeTree(ctx, subject, tree, from, &inputs); err != nil {
			return nil, err
		}
		subject.Linked = inputs.Linked
		if subject.Stored.Revision, err = tree.Revision(ctx, inputs.Files); err != nil {
			return nil, err
		}
	} else if from.Patch != "" || from.Revision != "" && from.Revision != "." {
		return nil, fault.Inputf("%s copies no files, so a revision or a patch would change nothing; give it `files:`", written.Name)
	}

	if err := checkStatements(subject, from); err != nil && !from.Unbuilt {
		return nil, err
	}
	subject.Stored.AsRun = subject.Scenario.Encode()
	IdentifySetting(&subject.Stored, portable)
	subject.Stored.ID, err = Identify(subject.Stored)
	return subject, err
}

func (m *Maker) storeTree(ctx context.Context, subject *plan.Subject, tree *source.Tree, from plan.Source, inputs *gotest.Inputs) error {
	var err error
	if subject.Stored.Files, err = store.OpenArchives(m.ResultsDir).Put(tree.Pack); err != nil {
		return err
	}
	subject.Stored.Identity.Files = tree.Digest()
	if wantsLines(subject.Scenario, from) {
		subject.Statements, subject.Sources = lines.Read(os.DirFS(tree.Dir))
	}
	if len(subject.Scenario.Programs) == 0 && !usesGoTest(subject.Scenario) {
		return nil
	}
	if from.Unbuilt {
		m.addLinked(ctx, subject, inputs, tree.Dir, tree.Place())
	} else if err := m.storePrograms(ctx, subject, tree, hooksFor(subject.Scenario, from), inputs); err != nil {
		return err
	}
	subject.Stored.Identity.Linked, subject.Stored.Identity.Compiler = inputs.Sources.String(), inputs.Compiler.String()
	return m.storeAbove(&subject.Stored, tree, inputs)
}

func (m *Maker) storePrograms(ctx context.Context, subject *plan.Subject, tree *source.Tree, hooks *gotest.Hooks, inputs *gotest.Inputs) error {
	binDir, err := os.MkdirTemp("", "racelab-bin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(binDir)
	variants, err := m.variants(subject.Scenario)
	if err != nil {
		return err
	}
	for _, varied := range variants {
		if err := m.buildPrograms(ctx, subject.Scenario, inputs, varied, tree.Dir, binDir); err != nil {
			return err
		}
	}
	if err := m.compileGoTests(ctx, subject, hooks, inputs, variants, tree, binDir); err != nil {
		return err
	}
	subject.Stored.Programs, err = store.OpenArchives(m.ResultsDir).Put(func(w io.Writer) error {
		return source.Pack(w, binDir, source.PackOptions{MaxBytes: math.MaxInt64})
	})
	return err
}
