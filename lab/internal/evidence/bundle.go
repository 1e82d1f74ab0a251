// Package evidence packs runs into a folder that can be posted in public: one report, records, and a
// script that shows the failure with Docker and a shell alone. The folder is itself the first run.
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
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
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

// bundle is one run's folder.
type bundle struct {
	Options
	Contents
	dir string
	// place is dir as the report spells it, and further has the places of the runs that this one's script goes on to.
	place    string
	further  []string
	result   *verdict.Result // of the copy
	pairs    []pair
	jobs     []job
	filter   *privacy.Filter
	programs map[string]programs // by their archive's hash
	// noCheckout says why the script cannot run on a reader's checkout.
	noCheckout string
	scenarios  []string        // the files' names, with the one that fails first
	ownSource  string          // the directory of its files
	listed     map[string]bool // of UserFiles, and the store's objects that were looked through
}

// Write makes a bundle of one or more runs in dir, which must be new or empty. It leaves nothing behind if it fails.
func Write(ctx context.Context, runs []*store.Run, dir string, options Options) (*Contents, error) {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Inputf("%s already exists and is not an empty directory; name a new one", dir)
	}
	existed := err == nil
	for _, run := range runs {
		if !run.HasTrials() {
			return nil, fault.Inputf("%s has no trials, so it is evidence of nothing", run.Dir)
		}
		if keys := privacy.StillWithheld(run.Manifest); options.WithEnv && len(keys) > 0 {
			return nil, fault.Inputf("--with-env: only the machine that made %s can open its values of %s", run.Dir, strings.Join(keys, ", "))
		}
	}
	bundles := bundlesOf(runs, dir, options)
	if err := fill(ctx, bundles, runs); err != nil {
		cleanup := os.RemoveAll(dir)
		if existed && cleanup == nil {
			cleanup = os.Mkdir(dir, 0o755)
		}
		return nil, errors.Join(err, cleanup)
	}
	var all Contents
	for _, b := range bundles {
		all = Contents{lo.Union(all.UserFiles, b.UserFiles), lo.Union(all.AskedFor, b.AskedFor), lo.Union(all.Warnings, b.Warnings)}
	}
	return &all, nil
}

// bundlesOf gives each run a folder. What is private in one run is so in all.
func bundlesOf(runs []*store.Run, dir string, options Options) (bundles []*bundle) {
	all := store.Manifest{Command: runs[0].Manifest.Command}
	for _, run := range runs {
		all.Subjects, all.Hosts = append(all.Subjects, run.Manifest.Subjects...), append(all.Hosts, run.Manifest.Hosts...)
	}
	filter := privacy.Of(all)
	if options.WithEnv {
		filter.Values = privacy.NewValues(nil)
	}
	for i := range runs {
		b := &bundle{Options: options, filter: filter, listed: map[string]bool{}, programs: map[string]programs{}}
		if i > 0 {
			b.place = fmt.Sprint("runs/", i+1)
			bundles[0].further = append(bundles[0].further, b.place)
		}
		b.dir, bundles = filepath.Join(dir, b.place), append(bundles, b)
	}
	return bundles
}

func fill(ctx context.Context, bundles []*bundle, runs []*store.Run) error {
	for i, b := range bundles {
		if err := b.pack(ctx, runs[i]); err != nil {
			return err
		}
	}
	l := leadOf(bundles)
	l.warnOfWhatItLacks()
	if err := bundles[0].writeReports(document(l)); err != nil {
		return err
	}
	return bundles[0].writeChecksums()
}

func (b *bundle) pack(ctx context.Context, run *store.Run) (err error) {
	if err := b.copyRun(run); err != nil {
		return err
	}
	// All else is made from the copy, so it cannot contain more than the copy does.
	if b.result, err = method.Judge(b.dir); err != nil {
		return err
	}
	// Readers have the bundle somewhere else.
	b.result.Run = filepath.Base(run.Dir)
	b.locate()
	return b.writeRepro(ctx)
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

func (b *bundle) writeReports(doc page.Page) error {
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
