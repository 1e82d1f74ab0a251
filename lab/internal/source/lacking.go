package source

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
)

const notCheckedOut = "is a submodule that is not checked out; run git submodule update --init --recursive"

// lack is a part of the project that a copy cannot have. A test that is not there cannot fail, so the copy is refused.
type lack struct {
	name, why string
	isDir     bool
}

// expect notes a lack under the nearest directory that exists, where the walk will ask the rules about it.
func (l *listing) expect(missing lack) {
	dir := path.Dir(missing.name)
	for dir != "." && !exists(filepath.Join(l.dir, dir)) {
		dir = path.Dir(dir)
	}
	l.expected[dir] = append(l.expected[dir], missing)
}

func (l *listing) noteLacks(dir string, rules []rule) {
	for _, missing := range l.expected[dir] {
		kept := true
		for name := missing.name; name != dir; name = path.Dir(name) {
			kept = kept && keeps(rules, name, missing.isDir || name != missing.name, true)
		}
		if kept {
			l.lacks = append(l.lacks, missing)
		}
	}
}

func (l *listing) refuseLacks() error {
	for _, e := range l.entries {
		if l.isLFSPointer(e) {
			l.lacks = append(l.lacks, lack{name: e.name, why: "is only a pointer to a file in Git LFS; run git lfs install and git lfs pull"})
		}
	}
	if len(l.lacks) == 0 {
		return nil
	}
	first := slices.MinFunc(l.lacks, func(a, b lack) int { return strings.Compare(a.name, b.name) })
	more := ""
	if len(l.lacks) > 1 {
		more = fmt.Sprintf(" (and %d more)", len(l.lacks)-1)
	}
	return fault.Inputf("the copy of %s would lack files: %s%s %s\nif the command does not need it, list it in %s",
		l.origin.dir, first.name, more, first.why, ignoreFile)
}

// isLFSPointer looks at the attributes too, since a pointer is only text in a project that does not use LFS.
func (l *listing) isLFSPointer(e entry) bool {
	if !e.info.Mode().IsRegular() || e.info.Size() < 120 || e.info.Size() > 200 {
		return false
	}
	if text, _ := bounded.ReadFile(e.path, bounded.Settings); !strings.HasPrefix(string(text), "version https://git-lfs.github.com/spec/") {
		return false
	}
	for dir := filepath.Dir(e.path); isUnder(l.root, dir); dir = filepath.Dir(dir) {
		if text, _ := bounded.ReadFile(filepath.Join(dir, ".gitattributes"), bounded.Settings); strings.Contains(string(text), "filter=lfs") {
			return true
		} else if dir == l.root {
			break
		}
	}
	return false
}

// maxLinks ends a ring of links between directories.
const maxLinks = 8

// follow gives what a link stands for in the copy. One that would dangle there, though it leads to a file of the
// repository, becomes that file. An absolute link to anything else is left to mean the image's file.
func (l *listing) follow(link entry) entry {
	text, err := os.Readlink(link.path)
	if err != nil || l.keepLinks {
		return link // packing reports the error
	}
	refuse := func(why string) entry {
		l.lacks = append(l.lacks, lack{name: link.name, why: fmt.Sprintf("is a link to %s, %s", text, why)})
		return link
	}
	if filepath.IsAbs(text) {
		if isUnder(l.origin.root, RealPath(text)) && exists(text) {
			return refuse("a path that only this machine has; make the link relative")
		}
		return link
	}
	target := RealPath(link.path)
	if name := path.Join(path.Dir(link.name), text); filepath.IsLocal(name) && (link.links == 0 || RealPath(filepath.Join(l.dir, name)) == target) {
		return link
	}
	const outside = "which is outside the project; copy the target in"
	var info fs.FileInfo
	switch info, err = os.Stat(target); {
	case err != nil:
		from, _ := NameUnder(l.root, filepath.Dir(link.path))
		if today := filepath.Join(l.origin.root, from, text); !isUnder(l.origin.root, today) && exists(today) {
			return refuse(outside)
		}
		return link
	case !isUnder(l.root, target):
		return refuse(outside)
	case isUnder(target, link.path) || isUnder(target, l.dir) || link.links >= maxLinks:
		return refuse("which contains the link; run racelab from there")
	case !info.IsDir() && !info.Mode().IsRegular():
		return link
	}
	l.alsoRead = append(l.alsoRead, link.path)
	link.path, link.info, link.links = target, info, link.links+1
	return link
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isUnder(dir, path string) bool {
	_, under := NameUnder(dir, path)
	return under
}

func isEmptyDir(path string) bool {
	children, err := os.ReadDir(path)
	return err == nil && len(children) == 0
}
