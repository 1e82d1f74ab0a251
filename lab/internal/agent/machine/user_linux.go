package machine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// User is an account of the image.
type User struct {
	Name, Home string // "" for a number that the image does not know
	UID, GID   int
	Groups     []int
}

// FindUser reads USER[:GROUP] as an engine does, given the text of /etc/passwd and /etc/group.
func FindUser(spec, passwdText, groupText string) (User, error) {
	name, group, hasGroup := strings.Cut(spec, ":")
	name = cmp.Or(name, "0")
	var u User
	var err error
	if entry := findEntry(passwdText, name); len(entry) > 5 {
		u.Name, u.Home = entry[0], entry[5]
		u.GID, _ = strconv.Atoi(entry[3])
		name = entry[2]
	}
	if u.UID, err = strconv.Atoi(name); err != nil {
		return u, fmt.Errorf("the image has no user %s", name)
	}
	if hasGroup {
		if entry := findEntry(groupText, group); entry != nil {
			group = entry[2]
		}
		if u.GID, err = strconv.Atoi(group); err != nil {
			return u, fmt.Errorf("the image has no group %s", group)
		}
	}
	u.Groups = []int{u.GID}
	for _, entry := range entries(groupText) {
		id, err := strconv.Atoi(entry[2])
		if err == nil && !hasGroup && u.Name != "" && id != u.GID && slices.Contains(strings.Split(entry[3], ","), u.Name) {
			u.Groups = append(u.Groups, id)
		}
	}
	return u, nil
}

// entries are the lines of /etc/passwd or /etc/group. Both have the name first and the id third.
func entries(text string) (all [][]string) {
	for line := range strings.SplitSeq(text, "\n") {
		if fields := strings.Split(line, ":"); len(fields) > 3 {
			all = append(all, fields)
		}
	}
	return all
}

func findEntry(text, nameOrID string) []string {
	for _, entry := range entries(text) {
		if entry[0] == nameOrID || entry[2] == nameOrID {
			return entry
		}
	}
	return nil
}

// Become gives up what Connect needed, and turns the whole agent into a user, who gets the paths.
// With one user for the agent and its trials, it can still signal, hold and clean up after them.
func Become(spec string, paths []string) error {
	passwd, _ := os.ReadFile("/etc/passwd") // an image need have neither
	groups, _ := os.ReadFile("/etc/group")
	u, err := FindUser(spec, string(passwd), string(groups))
	if err != nil {
		return err
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("give up the right to configure the network: %w", err)
	}
	if u.Name != "" {
		os.Setenv("USER", cmp.Or(os.Getenv("USER"), u.Name))
		os.Setenv("LOGNAME", cmp.Or(os.Getenv("LOGNAME"), u.Name))
	}
	if u.UID == 0 && u.GID == 0 {
		return nil
	}
	// Where the image names no HOME, the engine has filled in root's.
	if root, _ := FindUser("", string(passwd), ""); os.Getenv("HOME") == cmp.Or(root.Home, "/") {
		os.Setenv("HOME", cmp.Or(u.Home, "/"))
	}
	for _, path := range paths {
		u.take(path)
	}
	if err := cmp.Or(syscall.Setgroups(u.Groups), syscall.Setgid(u.GID), syscall.Setuid(u.UID)); err != nil {
		return fmt.Errorf("become the user %s: %w; a rootless engine needs a range in /etc/subuid, and --root needs none", spec, err)
	}
	// A change of user closes a process's own files under /proc.
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 1, 0)
	return nil
}

// take gives the user a directory, or a file that only root could read, and the way there. Whatever fails here fails again, with its cause, when it is used.
func (u User) take(path string) {
	const othersRead = 0o004
	for at := path; at != filepath.Dir(at); at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && (at == path && info.IsDir() || info.Mode()&othersRead == 0) {
			_ = os.Chown(at, u.UID, u.GID)
		}
	}
}

// dropCapabilities takes NET_ADMIN and SETPCAP from every thread for good, so that not even root in a trial has them.
func dropCapabilities() error {
	const setPCap, netAdmin, version3 = 8, 12, 0x20080522
	const both = 1<<setPCap | 1<<netAdmin
	header := &struct{ version, pid uint32 }{version: version3}
	sets := &[2]struct{ effective, permitted, inheritable uint32 }{}
	var pinned runtime.Pinner
	defer pinned.Unpin()
	pinned.Pin(header)
	pinned.Pin(sets)
	headerAt, setsAt := uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(sets))
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, headerAt, setsAt, 0); errno != 0 {
		return errno
	}
	if sets[0].permitted&both == 0 {
		return nil
	}
	sets[0].effective &^= both
	sets[0].permitted &^= both
	sets[0].inheritable &^= both
	for _, call := range [][3]uintptr{
		{syscall.SYS_PRCTL, syscall.PR_CAPBSET_DROP, netAdmin},
		{syscall.SYS_PRCTL, syscall.PR_CAPBSET_DROP, setPCap},
		{syscall.SYS_CAPSET, headerAt, setsAt},
	} {
		if _, _, errno := syscall.AllThreadsSyscall(call[0], call[1], call[2], 0); errno != 0 {
			return errno
		}
	}
	return nil
}
