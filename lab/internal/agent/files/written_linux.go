package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Written adds up the disk space of the files that have changed since a moment, and stops once it
// has more than enough. It looks in the likely directories first, and then in all but those to skip.
func Written(since time.Time, enough int64, likely, skip []string) int64 {
	type identity struct{ device, inode uint64 }
	var total int64
	counted := map[identity]bool{}
	count := func(stat *syscall.Stat_t) {
		const block = 512
		if id := (identity{stat.Dev, stat.Ino}); !counted[id] && stat.Ctim.Nano() > since.UnixNano() {
			counted[id] = true
			total += stat.Blocks * block
		}
	}
	for _, stat := range removedButOpen(skip) {
		count(&stat)
	}
	for _, top := range append(slices.Clone(likely), "/") {
		// What cannot be read cannot be counted, and files come and go during the walk.
		_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, _ error) error {
			var stat syscall.Stat_t
			switch {
			case total > enough:
				return fs.SkipAll
			case entry != nil && entry.IsDir() && name != top && (slices.Contains(skip, name) || slices.Contains(likely, name)):
				return fs.SkipDir
			case syscall.Lstat(name, &stat) == nil:
				count(&stat)
			}
			return nil
		})
	}
	return total
}

// removedButOpen finds the files that take space and are in no directory.
func removedButOpen(skip []string) (found []syscall.Stat_t) {
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is well formed
	for _, link := range links {
		target, _ := os.Readlink(link)
		inMemory := strings.HasPrefix(target, "/memfd:") || slices.ContainsFunc(skip, func(dir string) bool { return strings.HasPrefix(target, dir+"/") })
		var stat syscall.Stat_t
		if strings.HasSuffix(target, " (deleted)") && !inMemory && syscall.Stat(link, &stat) == nil {
			found = append(found, stat)
		}
	}
	return found
}
