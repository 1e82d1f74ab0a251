package trial

import (
	"bytes"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/files"
	"github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const (
	sharedMemory = "/dev/shm"
	diskLook     = 250 * time.Millisecond
	// leastFall keeps a disk that others use from causing one count after another.
	leastFall = 64 << 20
)

// limitError is a limit that the command ran into. Its trial is a failure, where any other error is the lab's.
type limitError struct{ outcome, message string }

func (e limitError) Error() string { return e.message }

func outOfSpace(message string) error { return limitError{wire.OutcomeOutOfSpace, message} }

var (
	errTempFull   = outOfSpace("the trial filled its temporary directory; raise --temp-size")
	errSharedFull = outOfSpace("the trial filled " + sharedMemory + "; keep large files in TRIAL_DIR")
	errDiskFull   = errors.New("the engine's disk is full; make room on it")
	errDiskLimit  = outOfSpace("the container's files outside TRIAL_DIR outgrew their limit; raise --temp-size, or remove what trials leave")
)

// space is the size of a file system and its free bytes. Both are zero where it does not say.
func space(dir string) (size, free int64) {
	var stat syscall.Statfs_t
	if syscall.Statfs(dir, &stat) != nil {
		return 0, 0
	}
	if stat.Files > 0 && stat.Ffree == 0 {
		stat.Bavail = 0
	}
	return int64(stat.Blocks) * stat.Bsize, int64(stat.Bavail) * stat.Bsize
}

func isFull(dir string) bool {
	size, free := space(dir)
	return size > 0 && free == 0
}

// fullTmpfs names a file system in memory that has no room left.
func fullTmpfs() error {
	switch {
	case isFull(wire.TrialRoot):
		return errTempFull
	case isFull(sharedMemory):
		return errSharedFull
	}
	return nil
}

// blamedSpace reads a failure's output for want of space, since a program may remove its files before
// it exits and the kernel keeps no count.
func blamedSpace(output []byte) error {
	for line := range bytes.Lines(output) {
		switch {
		case !bytes.Contains(line, []byte("o space left on device")):
		case bytes.Contains(line, []byte(wire.TrialRoot+"/")):
			return errTempFull
		case isFull("/"):
			return errDiskFull
		}
	}
	return nil
}

// guardDisk limits what is written outside the tmpfs to the tmpfs's size, which few engines can do
// themselves. Free space is cheap to watch but falls by anyone's doing, so it only says when to count.
func (l *lab) guardDisk() error {
	limit, _ := space(wire.TrialRoot)
	if limit == 0 || os.Getpid() != 1 {
		return nil
	}
	since, room := time.Now(), max(limit, leastFall)
	_, most := space("/")
	go func() {
		for range time.Tick(diskLook) {
			_, free := space("/")
			if most = max(most, free); most-free < room {
				continue
			}
			written := files.Written(since, limit, []string{"/tmp", wire.WorkDir}, []string{"/proc", "/sys", "/dev", wire.TrialRoot})
			if written > limit {
				l.overDisk.Store(true)
				_ = l.census.Kill(process.Trial, process.LateShim, process.Load, process.BeforeAll) // the container is about to end
			}
			most, room = free, max(limit-written, leastFall)
		}
	}()
	return nil
}

func (l *lab) checkDisk() error {
	if l.overDisk.Load() {
		return errDiskLimit
	}
	return nil
}
