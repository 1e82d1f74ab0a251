package code

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// MayRun adds to some keys all that their source names, and so on. It goes by names alone, and takes
// every method of a type that is named, so it errs towards too much.
func (x *Index) MayRun(keys []string) []string { return x.walk(keys, true) }

// Calls is like MayRun, but takes a method only if it is named too. Given the functions that ran, it has those
// that they would call in another schedule, or called before the trace began.
func (x *Index) Calls(keys []string) []string { return x.walk(keys, false) }

func (x *Index) walk(keys []string, everyMethod bool) []string {
	found, named := map[string]bool{}, map[string]bool{}
	unnamed := map[string][]string{} // the methods of the types that were found, by their own name
	var visit func(key string)
	visit = func(key string) {
		if found[key] {
			return
		}
		found[key] = true
		d := x.declared[key]
		if d == nil {
			return
		}
		visit(d.dir + ":init")
		visit(d.dir + ":TestMain")
		for _, name := range d.mentions {
			if !named[name] {
				named[name] = true
				for _, method := range unnamed[name] {
					visit(method)
				}
			}
			for _, other := range x.byName[name] {
				_, method, isMethod := strings.Cut(nameIn(other), ".")
				switch {
				case !d.canName(x.declared[other]):
				case isMethod && !everyMethod && !named[method]:
					unnamed[method] = append(unnamed[method], other)
				default:
					visit(other)
				}
			}
		}
	}
	for _, key := range keys {
		visit(key)
	}
	return slices.Sorted(maps.Keys(found))
}

func nameIn(key string) string { return key[strings.LastIndexByte(key, ':')+1:] }

func (d *declaration) canName(other *declaration) bool {
	return d.dir == other.dir || slices.ContainsFunc(d.imports, func(imported string) bool {
		last := path.Base(majorVersion.ReplaceAllString(imported, ""))
		return last == other.pkg || last == path.Base(other.dir) || other.dir == "." && strings.Contains(last, other.pkg)
	})
}
