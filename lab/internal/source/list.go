package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/racelab/racelab/lab/internal/fault"
)

const (
	// DefaultMaxBytes limits a copy unless PackOptions says otherwise.
	DefaultMaxBytes = 256 << 20
	// headerBytes is what tar spends on an entry, so that a million empty files meet the limit too.
	headerBytes = 512
	// countingTime is how long a copy that is over its limit is still measured, to name its largest parts.
	countingTime = time.Second
)

type entry struct {
	name string // from the listed directory, with slashes
	info fs.FileInfo
}

// listing decides which files under a directory belong to its copy.
type listing struct {
	dir       string
	ruleRoots []string // where to look for ignore files
	askGit    bool     // about dir itself; nested repositories are always asked
	excluded  map[string]bool
	maxBytes  int64

	entries []entry // parents first, in the order of their names
	leftOut []string
	digest  Digest // of the entries, once they are packed

	ignored   map[string]bool
	bytes     int64
	stopCount time.Time
}

var errStoppedCounting = errors.New("stopped counting")

func listPlace(p place, o PackOptions) *listing {
	return &listing{dir: p.dir, ruleRoots: []string{p.dir}, askGit: p.inGit, excluded: namesUnder(p.dir, o.Exclude), maxBytes: o.MaxBytes}
}

func (l *listing) collect(ctx context.Context) error {
	l.maxBytes = cmp.Or(l.maxBytes, DefaultMaxBytes)
	l.ignored = map[string]bool{}
	err := l.walk(ctx, ".", nil)
	if l.bytes > l.maxBytes {
		return l.tooLarge(err == nil)
	}
	return err
}

func (l *listing) walk(ctx context.Context, dir string, rules []rule) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	children, err := os.ReadDir(filepath.Join(l.dir, dir))
	if err != nil {
		return unreadable(err)
	}
	if dir == "." && l.askGit || dir != "." && isRepository(filepath.Join(l.dir, dir)) {
		names, err := gitIgnored(ctx, l.dir, dir)
		if err != nil {
			return err
		}
		for _, name := range names {
			l.ignored[name] = true
		}
	}
	own, err := readRules(l.ruleRoots, dir)
	if err != nil {
		return err
	}
	rules = append(slices.Clip(rules), own...)
	for _, child := range children {
		name := path.Join(dir, child.Name())
		if child.Name() == ".git" || child.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			continue
		}
		if l.excluded[name] || !keeps(rules, name, child.IsDir(), !l.ignored[name]) {
			l.leftOut = append(l.leftOut, name)
			continue
		}
		if err := l.add(name, child); err != nil {
			return err
		}
		if child.IsDir() {
			if err := l.walk(ctx, name, rules); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *listing) add(name string, child fs.DirEntry) error {
	info, err := child.Info()
	if errors.Is(err, fs.ErrNotExist) {
		return nil // an editor's or a build's file that has just gone
	} else if err != nil {
		return unreadable(err)
	}
	e := entry{name: name, info: info}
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
		l.ruleRoots[0], total, units.BytesSize(float64(l.maxBytes)), strings.Join(largest, ", "), ignoreFile)
}
