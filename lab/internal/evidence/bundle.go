// Package evidence packs a run into a folder that can be posted in public: reports, records, and a
// script that shows the failure with Docker and a shell alone. The folder is itself a run.
package evidence

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

const checksumsFile = "SHA256SUMS"

// Options says what goes into a bundle.
type Options struct {
	WithEnv bool // keep the values given with --env KEY=VALUE
	Small   bool // leave out compiled programs, which the script then builds
	// Agent gives the path of the agent built for an architecture.
	Agent func(ctx context.Context, arch string) (string, error)
}

// Contents is what its maker should look at before posting a bundle.
type Contents struct {
	UserFiles []string
	AskedFor  []string // variables whose values were left out
	Warnings  []string
}

type bundle struct {
	Options
	Contents
	dir      string
	filter   *privacy.Filter
	programs map[string]programs // by their archive's hash
	// noCheckout says why the script cannot run on a reader's checkout.
	noCheckout string
	scenarios  []string        // the files' names, with the one that fails first
	ownSource  string          // the directory of its files
	listed     map[string]bool // of UserFiles, and the store's objects that were looked through
}

// Write makes a bundle in dir, which must be new or empty. It leaves nothing behind if it fails.
func Write(ctx context.Context, run *store.Run, dir string, options Options) (*Contents, error) {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Inputf("%s already exists and is not an empty directory; name a new one", dir)
	}
	if !run.HasTrials() {
		return nil, fault.Inputf("%s has no trials, so it is evidence of nothing", run.Dir)
	}
	if keys := privacy.StillWithheld(run.Manifest); options.WithEnv && len(keys) > 0 {
		return nil, fault.Inputf("--with-env: only the machine that made %s can open its values of %s", run.Dir, strings.Join(keys, ", "))
	}
	existed := err == nil
	b := &bundle{Options: options, dir: dir, filter: privacy.Of(run.Manifest), listed: map[string]bool{}, programs: map[string]programs{}}
	if options.WithEnv {
		b.filter.Values = privacy.NewValues(nil)
	}
	if err := b.fill(ctx, run); err != nil {
		cleanup := os.RemoveAll(dir)
		if existed && cleanup == nil {
			cleanup = os.Mkdir(dir, 0o755)
		}
		return nil, errors.Join(err, cleanup)
	}
	return &b.Contents, nil
}

func (b *bundle) fill(ctx context.Context, run *store.Run) error {
	if err := b.copyRun(run); err != nil {
		return err
	}
	// All else is made from the copy, so it cannot contain more than the copy does.
	result, err := method.Judge(b.dir)
	if err != nil {
		return err
	}
	// Readers have the bundle somewhere else.
	result.Run = filepath.Base(run.Dir)
	if err := b.writeRepro(ctx, result); err != nil {
		return err
	}
	if err := b.writeReports(result); err != nil {
		return err
	}
	return b.writeChecksums()
}

func (b *bundle) write(name string, content []byte, mode fs.FileMode) error {
	path := filepath.Join(b.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, mode)
}

func (b *bundle) render(name string, produce func(io.Writer) error) error {
	var content bytes.Buffer
	if err := produce(&content); err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return b.write(name, content.Bytes(), 0o644)
}

func (b *bundle) writeReports(result *verdict.Result) error {
	if found := hunt.Of(result); found != nil {
		for _, name := range found.Files() {
			*name = filepath.Base(*name)
		}
	}
	doc := report.PageOf(result)
	doc.Sections = slices.Insert(doc.Sections, slices.IndexFunc(doc.Sections, func(s page.Section) bool { return s.Heading == report.ObservedHeading }), b.instructions(result))
	for name, format := range map[string]string{"report.md": "markdown", "report.html": "html"} {
		if err := b.render(name, func(w io.Writer) error { return report.Render(w, format, doc) }); err != nil {
			return err
		}
	}
	plots := 0
	for _, section := range doc.Sections {
		for _, part := range section.Parts {
			figure, ok := part.(page.Figure)
			if !ok {
				continue
			}
			plots++
			name := fmt.Sprintf("plots/%02d-%s.png", plots, filepath.Base(figure.Name))
			if err := b.render(name, func(w io.Writer) error { return report.PNG(w, figure, doc.Private) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bundle) writeChecksums() error {
	var lines strings.Builder
	files := os.DirFS(b.dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		sum, err := checksum(files, name)
		if escaped := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`).Replace(name); escaped != name {
			sum, name = `\`+sum, escaped // as sha256sum writes it
		}
		fmt.Fprintf(&lines, "%s  %s\n", sum, name)
		return err
	})
	if err != nil {
		return err
	}
	return b.write(checksumsFile, []byte(lines.String()), 0o644)
}

func checksum(files fs.FS, name string) (string, error) {
	file, err := files.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return fmt.Sprintf("%x", digest.Sum(nil)), err
}
