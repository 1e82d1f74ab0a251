package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// DefaultMaxBytes limits a copy unless PackOptions says otherwise.
	DefaultMaxBytes = 256 << 20
	// headerBytes is what tar spends on an entry, so that a million empty files meet the limit too.
	headerBytes = 512
	// countingTime is how long a copy that is over its limit is still measured, to name its largest parts.
	countingTime = time.Second
)

const unlimited = math.MaxInt64

type entry struct {
	name string // from the listed directory, with slashes
	path string // where it really is
	info fs.FileInfo

	ignored bool // by git, and asked back
	shared  bool // by all revisions
	links   int  // followed on the way to it
}

// listing decides which files under a directory belong to its copy.
type listing struct {
	origin    place  // the user's own directory
	dir, root string // the origin's, or their twins in a temporary copy
	askGit    bool   // about dir itself; nested repositories are always asked
	keepLinks bool
	excluded  map[string]bool
	results   string
	maxBytes  int64
	expected  map[string][]lack // by directory

	entries  []entry // parents first, in the order of their names
	leftOut  []string
	lacks    []lack
	alsoRead []string // paths of the ignore files and the followed links
	digest   Digest   // of the entries, once they are packed

	ignored, tracked map[string]bool
	bytes            int64
	stopCount        time.Time
}

var errStoppedCounting = errors.New("stopped counting")

func listPlace(p place, o PackOptions) *listing {
	l := &listing{
		origin: p, dir: p.dir, root: p.root, askGit: p.inGit, excluded: namesUnder(p.dir, o.Exclude),
		maxBytes: cmp.Or(o.MaxBytes, DefaultMaxBytes), expected: map[string][]lack{},
	}
	if o.Results != "" {
		l.results = RealPath(o.Results)
	}
	return l
}

func (l *listing) collect(ctx context.Context) error {
	l.entries, l.leftOut, l.lacks, l.alsoRead, l.digest, l.bytes = nil, nil, nil, nil, Digest{}, 0
	l.ignored, l.tracked = map[string]bool{}, map[string]bool{}
	_, err := l.walk(ctx, entry{name: ".", path: l.dir}, nil, l.askGit)
	if l.bytes > l.maxBytes {
		return l.tooLarge(err == nil)
	}
	return err
}

// walk tells whether the directory is there only for what racelab wrote in it.
func (l *listing) walk(ctx context.Context, dir entry, rules []rule, askGit bool) (onlyOwn bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	children, err := os.ReadDir(dir.path)
	if err != nil {
		return false, unreadable(err)
	}
	if askGit {
		if err := l.readGit(ctx, dir.name); err != nil {
			return false, err
		}
	}
	// Today's ignore files count for every revision, so that one written to get under the limit does.
	own, err := readRules([]string{l.origin.dir, l.dir}, dir.name)
	if err != nil {
		return false, err
	}
	if len(own) > 0 && l.askGit {
		l.alsoRead = append(l.alsoRead, filepath.Join(dir.path, ignoreFile))
	}
	rules = append(slices.Clip(rules), own...)
	l.noteLacks(dir.name, rules)
	ours := 0
	for _, child := range children {
		isOwn, err := l.visit(ctx, dir, child, rules)
		if err != nil {
			return false, err
		}
		if isOwn {
			ours++
			l.leftOut = append(l.leftOut, path.Join(dir.name, child.Name()))
		}
	}
	return ours == len(children) && (ours > 0 || dir.path == l.results), nil
}

// visit lists a directory's child, unless it is left out or is racelab's own.
func (l *listing) visit(ctx context.Context, dir entry, child fs.DirEntry, rules []rule) (isOwn bool, err error) {
	e := entry{name: path.Join(dir.name, child.Name()), path: filepath.Join(dir.path, child.Name()), links: dir.links}
	isLink := child.Type() == fs.ModeSymlink
	switch {
	case child.Name() == ".git" || child.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		return false, nil
	case l.dir == l.origin.dir && !l.tracked[e.name] && (store.IsOwn(l.results, e.path, child) || isLink && RealPath(e.path) == l.results):
		return true, nil
	case l.excluded[e.name] || !keeps(rules, e.name, child.IsDir(), !l.ignored[e.name]):
		l.leftOut = append(l.leftOut, e.name)
		return false, nil
	}
	if e.info, err = child.Info(); errors.Is(err, fs.ErrNotExist) {
		return false, nil // an editor's or a build's file that has just gone
	} else if err != nil {
		return false, unreadable(err)
	}
	e.ignored, e.shared = dir.ignored || l.ignored[e.name], dir.shared || lastMatch(rules, e.name, child.IsDir()).shared
	if isLink {
		e = l.follow(e)
	}
	followed, before := e.links > dir.links && l.askGit, len(l.entries)
	if followed {
		e.ignored = e.ignored || isIgnored(ctx, e.path)
	}
	if err := l.add(e); err != nil || !e.info.IsDir() {
		return false, err
	}
	leftBefore := len(l.leftOut)
	if isOwn, err = l.walk(ctx, e, rules, followed && !e.ignored || isRepository(e.path)); isOwn {
		l.entries, l.leftOut = l.entries[:before], l.leftOut[:leftBefore]
	}
	return isOwn, err
}

// readGit asks git what it ignores and tracks in a directory, and what of that is not on the disk.
func (l *listing) readGit(ctx context.Context, dir string) error {
	names, err := gitIgnored(ctx, l.dir, dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		l.ignored[name] = true
	}
	files, err := readIndex(ctx, filepath.Join(l.dir, dir))
	for name, file := range files {
		name = path.Join(dir, name)
		switch onDisk := filepath.Join(l.dir, name); {
		case file.sparse && !exists(onDisk):
			l.expect(lack{name: name, why: "is not in this sparse checkout; run git sparse-checkout disable"})
		case file.mode == submoduleMode && (!exists(onDisk) || isEmptyDir(onDisk)):
			l.expect(lack{name: name, why: notCheckedOut, isDir: true})
		}
		for ; !l.tracked[name]; name = path.Dir(name) {
			l.tracked[name] = true
		}
	}
	return err
}

func (l *listing) add(e entry) error {
	l.entries = append(l.entries, e)
	l.bytes += e.bytes()
	switch {
	case l.bytes <= l.maxBytes:
	case l.stopCount.IsZero():
		l.stopCount = time.Now().Add(countingTime)
	case time.Now().After(l.stopCount):
		return errStoppedCounting
	}
	return nil
}

func (e entry) bytes() int64 {
	if e.info.Mode().IsRegular() {
		return headerBytes + e.info.Size()
	}
	return headerBytes
}

func unreadable(err error) error {
	return fault.Inputf("cannot copy the files: %w; list it in %s if the command does not need it", err, ignoreFile)
}

func (l *listing) tooLarge(complete bool) error {
	sizes := map[string]int64{}
	for _, e := range l.entries {
		top, _, nested := strings.Cut(e.name, "/")
		if nested || e.info.IsDir() {
			top += "/"
		}
		sizes[top] += e.bytes()
	}
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b))
	})
	var largest []string
	for _, name := range names[:min(len(names), 5)] {
		largest = append(largest, fmt.Sprintf("%s (%s)", name, units.BytesSize(float64(sizes[name]))))
	}
	total := units.BytesSize(float64(l.bytes))
	if !complete {
		total = "at least " + total
	}
	return fault.Inputf("the copy of %s would be %s, over the limit of %s\nlargest: %s\nlist what the command does not need in %s, or raise the limit with --max-copy",
		l.origin.dir, total, units.BytesSize(float64(l.maxBytes)), strings.Join(largest, ", "), ignoreFile)
}
