package reach

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/store"
)

// A class says which tests may read a file. Any test may read one that its code names.
type class int

const (
	data       class = iota // any test may
	prose                   // documents, and the settings of a code host
	goSource                // what the compiler makes of it is accounted for by programs
	goTestData              // the tests that link the package beside it
	pythonTest              // its own tests
)

var (
	proseName = regexp.MustCompile(`\.(md|rst|adoc)$|(^|/)(\.github/|(LICEN[CS]E|NOTICE|AUTHORS|CODEOWNERS|README|CHANGELOG)(\.txt)?$|` +
		`\.(gitignore|gitattributes|editorconfig|(gitlab-ci|golangci|goreleaser|travis|codecov)\.\w+)$)`)
	goSourceName   = regexp.MustCompile(`\.go$|(^|/)(go\.(mod|sum|work|work\.sum)$|vendor/)`)
	pythonTestName = regexp.MustCompile(`(^|/)(test_\w+|\w+_test)\.py$`)
	fixtures       = regexp.MustCompile(`(^|/)(testdata|_*(fixtures|snapshots|golden)_*)/`)
)

func classOf(name string) class {
	switch {
	case strings.Contains("/"+name, "/testdata/"):
		return goTestData
	case fixtures.MatchString(name):
		return data
	case goSourceName.MatchString(name):
		return goSource
	case pythonTestName.MatchString(name):
		return pythonTest
	case proseName.MatchString(name):
		return prose
	}
	return data
}

type file struct {
	part
	class class
	names []string // the words by which code may mean it
	owner string   // the directory beside which its testdata lies
}

// files are those that a trial gets.
type files struct {
	all      []*file
	goDirs   map[string]bool
	inPython map[string]string // for each word of Python source, the file that has it; empty if several do
	archives map[string]string // the directory that each holds, by its path
}

// A use is what a test's code says of the files that it may read.
type use struct {
	words   []string // of its strings
	dirs    []string // of the packages that it links
	ownFile string
	lists   bool // it lists directories, so it may read a file that it does not name
}

func readFiles(subject store.Subject, archives store.Archives) (*files, error) {
	f := &files{goDirs: map[string]bool{}, inPython: map[string]string{}, archives: map[string]string{}}
	if subject.Files == "" || !archives.Has(subject.Files) {
		f.all = []*file{{part: part{sum: sumOf(subject.ID)}}}
		return f, nil
	}
	f.archives[archives.Path(subject.Files)] = "."
	if above := subject.Above; above != nil {
		levels := strings.Count(path.Join("x", above.Place), "/") - strings.Count(path.Join("x", above.Dir), "/")
		f.archives[archives.Path(above.Files)] = strings.Repeat("../", levels)
	}
	var linked []string
	err := f.each(func(name string, header *tar.Header, content io.Reader) error {
		if header.Typeflag == tar.TypeSymlink {
			linked = append(linked, path.Join(path.Dir(name), header.Linkname))
		}
		return f.add(name, header, content)
	})
	// Under a link's name, a file is not what it seems.
	for _, one := range f.all {
		if slices.ContainsFunc(linked, func(target string) bool { return strings.HasPrefix(one.file+"/", target+"/") }) {
			one.class = data
		}
	}
	return f, err
}

func (f *files) each(visit func(name string, header *tar.Header, content io.Reader) error) error {
	for archive, dir := range f.archives {
		opened, err := os.Open(archive)
		if err != nil {
			return err
		}
		defer opened.Close()
		for reader := tar.NewReader(opened); err == nil; {
			var header *tar.Header
			if header, err = reader.Next(); err == nil && header.Typeflag != tar.TypeDir {
				err = visit(path.Join(dir, header.Name), header, reader)
			}
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

func (f *files) add(name string, header *tar.Header, content io.Reader) error {
	hash, source := sha256.New(), new(strings.Builder)
	base, extension := path.Base(name), path.Ext(name)
	if extension == ".py" {
		content = io.TeeReader(content, source)
	}
	if _, err := io.Copy(hash, content); err != nil {
		return err
	}
	one := &file{class: classOf(name), names: []string{base, extension}}
	one.file, one.sum = name, sumOf(name, header.Linkname, fmt.Sprint(header.Mode&0o100), string(hash.Sum(nil)))
	stem := strings.TrimSuffix(base, extension)
	switch one.class {
	case goTestData:
		before, _, _ := strings.Cut("/"+name, "/testdata/")
		one.owner = path.Join(".", before)
		one.names = []string{base, path.Base(one.owner), ".."}
	case prose: // a library may be given its directory
		if dir := path.Dir(name); dir != "." {
			one.names = append(one.names, strings.Split(dir, "/")...)
		}
	case goSource:
		f.goDirs[path.Dir(name)] = true
	case pythonTest:
		one.names = []string{base, stem}
	}
	for _, word := range wordsIn(source.String()) {
		// A module is imported by a part of a dotted name.
		for _, piece := range append(strings.Split(word, "."), word) {
			other, known := f.inPython[piece]
			f.inPython[piece] = lo.Ternary(known && other != name, "", name)
		}
	}
	f.all = append(f.all, one)
	return nil
}

var (
	pathWord = regexp.MustCompile(`[\pL\pN_.*%-]+`)
	wildcard = regexp.MustCompile(`[*%].*(\.\w+)$`)
)

// wordsIn gives what may be a name in a path. Of a pattern or a format, that is its extension.
func wordsIn(text string) []string {
	words := pathWord.FindAllString(text, -1)
	for i, word := range words {
		if m := wildcard.FindStringSubmatch(word); m != nil {
			words[i] = m[1]
		}
	}
	return words
}

// readBy lists the files that a test may read.
func (f *files) readBy(uses use, isPython bool) (parts []*part) {
	named := map[string]bool{}
	for _, word := range uses.words {
		named[word] = true
	}
	for _, one := range f.all {
		isNamed := func(name string) bool {
			by, inPython := f.inPython[name]
			return name != "" && (named[name] || isPython && inPython && by != one.file)
		}
		var reads bool
		switch one.class {
		case data:
			reads = true
		case goSource:
			reads = isPython
		case goTestData:
			reads = isPython || !f.goDirs[one.owner] || slices.Contains(uses.dirs, one.owner)
		case pythonTest:
			reads = !isPython
		}
		if reads || uses.lists || one.file == uses.ownFile || slices.ContainsFunc(one.names, isNamed) {
			parts = append(parts, &one.part)
		}
	}
	return parts
}

// text is empty for a file that is not there, or too large to compare by lines.
func (f *files) text(wanted string) string {
	const largest = 4 << 20
	var text []byte
	_ = f.each(func(name string, header *tar.Header, content io.Reader) (err error) { // it was read once already
		if name == wanted && header.Size <= largest {
			text, err = io.ReadAll(content)
		}
		return err
	})
	return string(text)
}
