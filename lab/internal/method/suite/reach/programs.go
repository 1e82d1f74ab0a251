package reach

import (
	"maps"
	"slices"
	"strings"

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
	for _, p := range linked {
		for _, d := range p.declared {
			if !d.isTest {
				continue
			}
			for _, name := range []string{d.name, strings.TrimSuffix(main.ID, "test") + d.name} {
				if _, taken := all.tests[name]; taken { // a name that stands for two stands for anything
					all.tests[name] = nil
				} else {
					all.tests[name] = &goTest{d, linked}
				}
			}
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
			parts = append(parts, &d.part)
		}
	}
	return parts
}

// walk visits what a test names, then what runs before any test, and so on. It notes what that code says of files.
func (all *programs) walk(test *goTest, uses *use, yield func(*part, int) bool) bool {
	seen, runsAnything := map[*declaration]bool{}, false
	uses.words = slices.Clone(uses.words)
	from := func(distance int, next ...*declaration) bool {
		for ; len(next) > 0; distance++ {
			var further []*declaration
			for _, d := range next {
				if seen[d] {
					continue
				}
				if seen[d] = true; !yield(&d.part, distance) {
					return false
				}
				uses.words, uses.lists, runsAnything = append(uses.words, d.words...), uses.lists || d.lists, runsAnything || d.runsAnything
				for _, name := range d.names {
					further = append(further, name.in.byName[name.name]...)
				}
			}
			next = further
		}
		return true
	}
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
	if !from(0, test.function) || !from(far, setUp...) || runsAnything && !from(far, others...) {
		return false
	}
	return !slices.ContainsFunc(test.linked, func(p *goPackage) bool { return !yield(&p.rest, far) })
}
