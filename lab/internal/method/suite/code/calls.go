package code

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// MayRun adds to some keys all that their source names, and so on. It goes by names alone, and takes
// every method of a type that is named, so it errs towards too much.
func (x *Index) MayRun(keys []string) []string {
	byName := map[string][]string{} // a method is under its type's name
	for key := range x.declared {
		name, _, _ := strings.Cut(key[strings.LastIndexByte(key, ':')+1:], ".")
		byName[name] = append(byName[name], key)
	}
	found := map[string]bool{}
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
		for _, name := range d.mentions {
			for _, other := range byName[name] {
				if d.canName(x.declared[other]) {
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

func (d *declaration) canName(other *declaration) bool {
	return d.dir == other.dir || slices.ContainsFunc(d.imports, func(imported string) bool {
		last := path.Base(majorVersion.ReplaceAllString(imported, ""))
		return last == other.pkg || last == path.Base(other.dir) || other.dir == "." && strings.Contains(last, other.pkg)
	})
}
