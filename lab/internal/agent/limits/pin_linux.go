package limits

import (
	"os"
	"slices"
	"strconv"
	"syscall"
	"unsafe"
)

// Pin keeps every thread of this process, and so all that they start, to some CPUs.
func Pin(cpus []int) error {
	const wordBits = 64
	mask := make([]uint64, slices.Max(cpus)/wordBits+1)
	for _, cpu := range cpus {
		mask[cpu/wordBits] |= 1 << (cpu % wordBits)
	}
	// A thread can be born of one that is not pinned yet, so this goes on until it meets no new one.
	pinned := map[string]bool{}
	for before := -1; before < len(pinned); {
		before = len(pinned)
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name()) // the kernel names them by number
			_, _, errno := syscall.Syscall(syscall.SYS_SCHED_SETAFFINITY, uintptr(id), uintptr(len(mask)*wordBits/8), uintptr(unsafe.Pointer(&mask[0])))
			if errno != 0 && errno != syscall.ESRCH {
				return errno
			}
			pinned[thread.Name()] = true
		}
	}
	return nil
}
