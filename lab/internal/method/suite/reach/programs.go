package reach

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// programs are the test binaries of one go test command.
type programs struct {
	packages map[string]*goPackage // by ID
	tests    map[string]*goTest    // by name, with and without their package
	texts    map[string][]byte
}

type goPackage struct {
	gotest.Package
	rest     part
	declared []*declaration
	byName   map[string][]*declaration // a type's name has its methods too, since an interface or reflection may call any
}

type goTest struct {
	function *declaration
	linked   []*goPackage
	earlier  []string // the tests of its binary that are declared before it
}

func readPrograms(listed []gotest.Package) *programs {
	all := &programs{packages: map[string]*goPackage{}, tests: map[string]*goTest{}, texts: map[string][]byte{}}
	for _, p := range listed {
		all.packages[p.ID] = &goPackage{Package: p, rest: part{sum: sumOf(importPath(p.ID), p.Rest)}, byName: map[string][]*declaration{}}
		maps.Copy(all.texts, p.Go)
	}
	for _, p := range all.packages {
		for _, name := range slices.Sorted(maps.Keys(p.Go)) {
			p.read(name, all.packages)
		}
	}
	for _, main := range all.packages {
		if len(main.Deps) > 0 {
			all.addTests(main)
		}
	}
	return all
}

func importPath(id string) string {
	path, _, _ := strings.Cut(id, " ")
	return path
}

func (all *programs) addTests(main *goPackage) {
	linked := []*goPackage{main}
	for _, id := range main.Deps {
		if p := all.packages[id]; p != nil {
			linked = append(linked, p)
		}
	}
	var earlier []string
	for _, p := range linked {
		for _, d := range p.declared {
			if !d.isTest {
				continue
			}
			for _, name := range []string{d.name, strings.TrimSuffix(main.ID, "test") + d.name} {
				if _, taken := all.tests[name]; taken { // a name that stands for two stands for anything
					all.tests[name] = nil
				} else {
					all.tests[name] = &goTest{d, linked, earlier}
				}
			}
			earlier = append(earlier, d.name)
		}
	}
}

func (all *programs) test(name string) *goTest {
	if all == nil {
		return nil
	}
	return all.tests[name]
}

func (all *programs) parts() (parts []*part) {
	for _, p := range all.packages {
		parts = append(parts, &p.rest)
		for _, d := range p.declared {
			parts = append(parts, &d.part, d.text)
		}
	}
	return parts
}

// A walk follows names from one declaration to the next, and notes what they say of files.
type walk struct {
	uses         *use
	yield        func(*part, int) bool
	seen         map[*declaration]bool
	texts        []*part // of the files that it came through
	runsAnything bool
	seesLines    bool
}

// from reports false once yield has.
func (w *walk) from(distance int, next ...*declaration) bool {
	for ; len(next) > 0; distance++ {
		var further []*declaration
		for _, d := range next {
			if w.seen[d] {
				continue
			}
			if w.seen[d] = true; !w.yield(&d.part, distance) {
				return false
			}
			w.uses.words, w.uses.lists = append(w.uses.words, d.words...), w.uses.lists || d.lists
			w.runsAnything, w.seesLines = w.runsAnything || d.runsAnything, w.seesLines || d.seesLines
			w.texts = append(w.texts, d.text)
			for _, name := range d.names {
				further = append(further, name.in.byName[name.name]...)
			}
		}
		next = further
	}
	return true
}

// visit gives what the test names, then what runs before any test, and then the other inputs of its binary.
func (test *goTest) visit(uses *use, yield func(*part, int) bool) bool {
	var setUp, others []*declaration
	for _, p := range test.linked {
		if len(p.Go) > 0 {
			uses.dirs = append(uses.dirs, p.Dir)
		}
		for _, d := range p.declared {
			if d.alwaysRuns || p.Mixed {
				setUp = append(setUp, d)
			} else {
				others = append(others, d)
			}
		}
	}
	w := walk{uses: uses, yield: yield, seen: map[*declaration]bool{}}
	if !w.from(0, test.function) || !w.from(far, setUp...) || w.runsAnything && !w.from(far, others...) {
		return false
	}
	rest := lo.Map(test.linked, func(p *goPackage, _ int) *part { return &p.rest })
	if w.seesLines {
		rest = append(rest, lo.Uniq(w.texts)...)
	}
	return !slices.ContainsFunc(rest, func(p *part) bool { return !yield(p, far) })
}
