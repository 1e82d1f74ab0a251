package cause

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/secret"
	"github.com/racelab/racelab/lab/internal/agent/stack"
)

// Limits on what is read. Past them a frame has only its file and line.
const (
	largestFile = 4 << 20
	mostFiles   = 500_000
)

// Source is the user's files. It reads none until a failure needs it, and each only once.
type Source struct {
	files   fs.FS
	private *secret.Mask

	mu       sync.Mutex
	byBase   map[string][]string // nil until the tree has been walked
	byDir    map[string][]string // the Go files
	texts    map[string][]string
	packages map[string]*goPackage
	sites    map[place]*goSite
	frames   map[place]failure.Frame
	declared map[string][]goNode
	last     dump
}

// dump is what ended a Go program. It can be megabytes long, and all the running tests share it.
type dump struct {
	text  string
	lines []string
	stuck []*stack.Goroutine
}

type place struct {
	file string
	line int
}

// NewSource takes the project's root, or nil where there is no source, and the values to hide, or nil.
func NewSource(files fs.FS, private *secret.Mask) *Source {
	return &Source{
		files: files, private: private, texts: map[string][]string{}, packages: map[string]*goPackage{},
		sites: map[place]*goSite{}, frames: map[place]failure.Frame{}, declared: map[string][]goNode{},
	}
}

var (
	othersDirs = []string{".git", "node_modules", "vendor", "site-packages", "__pycache__"}
	sourceName = lazy.Regexp(`\.(go|py|rs|java|kt|scala|groovy|[cm]?[jt]sx?|bats|bash|sh|t|pm)$`)
)

func (s *Source) index() {
	if s.byBase != nil || s.files == nil {
		return
	}
	s.byBase, s.byDir = map[string][]string{}, map[string][]string{}
	seen := 0
	// What cannot be listed is left out.
	_ = fs.WalkDir(s.files, ".", func(name string, entry fs.DirEntry, _ error) error {
		switch seen++; {
		case entry == nil, seen > mostFiles:
			return fs.SkipAll
		case entry.IsDir() && slices.Contains(othersDirs, entry.Name()):
			return fs.SkipDir
		case entry.IsDir() || !sourceName().MatchString(name):
			return nil
		case strings.HasSuffix(name, ".go"):
			s.byDir[path.Dir(name)] = append(s.byDir[path.Dir(name)], name)
		}
		s.byBase[entry.Name()] = append(s.byBase[entry.Name()], name)
		return nil
	})
}

// candidates are the files whose paths end most like a printed one, which may start with a checkout or a module.
func (s *Source) candidates(printed string) []string {
	s.index()
	printed = strings.ReplaceAll(printed, `\`, "/")
	var best []string
	most := 0
	for _, name := range s.byBase[path.Base(printed)] {
		score := 2 * sharedEnd(name, printed)
		if strings.HasSuffix(printed, "/"+name) || name == printed && strings.Contains(name, "/") {
			score++
		}
		if score > most {
			best, most = nil, score
		}
		if score == most {
			best = append(best, name)
		}
	}
	return best
}

// sharedEnd counts the names with which both paths end.
func sharedEnd(a, b string) int {
	x, y := strings.Split(a, "/"), strings.Split(b, "/")
	n := 0
	for n < min(len(x), len(y)) && x[len(x)-1-n] == y[len(y)-1-n] {
		n++
	}
	return n
}

// resolve gives "" for a file that the project lacks. Go's tests print only a file's base name, so the
// test's own package decides.
func (r reading) resolve(printed string) string {
	names := r.candidates(printed)
	if len(names) == 0 {
		return ""
	}
	rank := func(name string) int {
		if len(names) == 1 || !strings.HasSuffix(name, ".go") {
			return -len(name)
		}
		pkg, function := splitGoTest(r.test)
		score := sharedEnd(path.Dir(name), pkg)
		if r.goPackage(path.Dir(name)).functions[function] != nil {
			score += 100
		}
		return score*1000 - len(name)
	}
	return slices.MaxFunc(names, func(a, b string) int { return rank(a) - rank(b) })
}

var goTestName = lazy.Regexp(`^(?:(.*?)\.)??((?:Test|Example|Fuzz)[\pL\pN_]*)(?:/|$)`)

func splitGoTest(name string) (pkg, function string) {
	if m := goTestName().FindStringSubmatch(name); m != nil {
		return m[1], m[2]
	}
	return "", ""
}

func (s *Source) read(name string) []byte {
	if info, err := fs.Stat(s.files, name); err != nil || !info.Mode().IsRegular() || info.Size() > largestFile {
		return nil
	}
	text, _ := fs.ReadFile(s.files, name) // what cannot be read says nothing
	return text
}

// frame describes a line by its text.
func (r reading) frame(printed string, line int) failure.Frame {
	name := r.resolve(printed)
	if name == "" {
		return failure.Frame{File: printed, Line: line}
	}
	at := place{name, line}
	if _, known := r.frames[at]; !known {
		r.frames[at] = r.describe(at)
	}
	return r.frames[at]
}

func (s *Source) describe(at place) failure.Frame {
	if s.texts[at.file] == nil {
		s.texts[at.file] = strings.Split(string(s.read(at.file)), "\n")
	}
	frame, source := failure.Frame{File: at.file, Line: at.line}, s.texts[at.file]
	if at.line < 1 || at.line > len(source) {
		return frame
	}
	var first, last int
	if strings.HasSuffix(at.file, ".go") {
		frame.Func, first, last = s.goFunction(at)
	} else {
		frame.Func, first, last = enclosing(source, at.line)
	}
	text, equal := oneLine(source[at.line-1]), 0
	for line := first; line <= min(last, len(source)); line++ {
		if oneLine(source[line-1]) == text {
			if equal++; line == at.line {
				frame.Ordinal = equal
			}
		}
	}
	if frame.Text = text; equal == 1 {
		frame.Ordinal = 0
	}
	return frame
}

// enclosing finds the function around a line by indentation, and else gives the whole file.
func enclosing(source []string, line int) (name string, first, last int) {
	within := indentOf(source[line-1]) + 1
	for first = line; first > 0; first-- {
		text := source[first-1]
		if trimmed := strings.TrimSpace(text); indentOf(text) >= within || trimmed == "" || trimmed[0] == ')' {
			continue
		}
		within = indentOf(text)
		if name, found := lines.Defined(text); found {
			for last = line; last < len(source) && (strings.TrimSpace(source[last]) == "" || indentOf(source[last]) > within); {
				last++
			}
			return name, first, last
		}
	}
	return "", 1, len(source)
}

// indentOf spares the name lines, which most functions here have for a variable.
var indentOf = lines.Indent
