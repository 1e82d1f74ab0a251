package wire

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// DefaultHoldTotal is how long a trial may be held in all, unless a hold says otherwise.
const DefaultHoldTotal = 2 * time.Second

// MaxWatchedCalls is how many calls a watched trial keeps, besides those that were held.
const MaxWatchedCalls = 20000

// LabProgram is the parent of the processes that steps start.
const LabProgram = "racelab"

// Exec says whether a process has replaced the program that it inherited.
type Exec string

// The zero Exec stands for either.
const (
	BeforeExec Exec = "before"
	AfterExec  Exec = "after"
)

// Hold delays the entry of a system call or, without Call, a Go statement. Program, Args, Parent and
// On are patterns in which * stands for any text; an empty field matches everything.
type Hold struct {
	Call    string `json:"call,omitempty"`
	On      string `json:"on,omitempty"`
	Program string `json:"program,omitempty"`
	Args    string `json:"args,omitempty"`
	Parent  string `json:"parent,omitempty"`
	Exec    Exec   `json:"exec,omitempty"`

	At Site `json:"at,omitzero"`
	// Kind makes the hold broad: it is on every statement with one of these bits, and counts the
	// occurrences of each apart. At then has only File and Func, as patterns.
	Kind Kind `json:"kind,omitempty"`
	// Case is the case that a select takes if it is ready, by text or by number from 1. For may then be zero.
	Case string `json:"case,omitempty"`
	// Goroutine keeps the hold to one of like goroutines: the one that was that many-th to come to the
	// statement. First and Last then count its own visits.
	Goroutine int `json:"goroutine,omitempty"`
	// Until ends the hold as soon as that statement has run: the first occurrence of it that another
	// hold delays, or else its first.
	Until Site `json:"until,omitzero"`

	// First and Last bound the occurrences, counted from 1 over the whole trial. Zero is no bound.
	// For a statement, -1 is the last of Of. Without Of, the agent counts them in an extra trial with no holds.
	First int           `json:"first,omitempty"`
	Last  int           `json:"last,omitempty"`
	Of    int           `json:"of,omitempty"`
	For   time.Duration `json:"for"`
	Total time.Duration `json:"total,omitempty"` // see Allowance
}

// OnStatement reports whether the hold needs a rewritten build.
func (h Hold) OnStatement() bool { return h.Call == "" }

// OnCall reports whether the hold needs a filtered setup.
func (h Hold) OnCall() bool { return h.Call != "" }

// Allowance is how long the trial may have been held, by any of its holds, when this one lets go.
func (h Hold) Allowance() time.Duration {
	if h.Total > 0 {
		return h.Total
	}
	return max(DefaultHoldTotal, h.For)
}

// Process is what holds know a process by.
type Process struct {
	Program string `json:"program"`          // the base name of its first argument
	Args    string `json:"args,omitempty"`   // the others, joined by spaces
	Parent  string `json:"parent,omitempty"` // the program that forked it
	Exec    Exec   `json:"exec"`
	// File and Title are other names for the program: its executable's, and the one that ps shows.
	File        string `json:"file,omitempty"`
	Title       string `json:"title,omitempty"`
	ParentTitle string `json:"parent_title,omitempty"`
	Go          bool   `json:"go,omitempty"` // Go built it
}

// Call is one watched system call.
type Call struct {
	Process
	At        time.Duration `json:"at"` // its entry, since the trial's start
	PID       int           `json:"pid"`
	ParentPID int           `json:"ppid,omitempty"`
	Thread    int           `json:"thread,omitempty"` // zero for the main thread
	Name      string        `json:"name"`
	On        string        `json:"on,omitempty"`      // a path, an address, a signal, or a kind of descriptor
	Object    string        `json:"object,omitempty"`  // which pipe, socket or process; a rename's source
	Changes   bool          `json:"changes,omitempty"` // an open that can create or write
	Held      time.Duration `json:"held,omitempty"`
}

// What Call.On says of descriptors without a path, and of a start or a futex.
const (
	OnPipe     = "pipe"
	OnSocket   = "socket"
	OnTerminal = "terminal"
	OnEvent    = "event" // eventfd, inotify and their like
	OnThread   = "thread"
	OnProcess  = "process"
	OnMain     = "main" // a process's first thread
)

// AimsAt reports whether the hold is meant for this process.
func (h Hold) AimsAt(p Process) bool {
	return (h.Exec == "" || h.Exec == p.Exec) &&
		matchesAny(h.Program, p.Program, p.File, p.Title) &&
		matchesAny(h.Parent, p.Parent, p.ParentTitle) &&
		matchesAny(h.Args, p.Args)
}

// Matches reports whether c counts as an occurrence. On may leave out a path's directory.
func (h Hold) Matches(c Call) bool {
	return h.Call == c.Name && h.AimsAt(c.Process) && matchesAny(h.On, c.On, path.Base(c.On))
}

// Occurrences gives First and Last counted from the start, for a statement that runs count times unless
// Of says otherwise. A last of zero is no bound, and a first of zero means that none is covered.
func (h Hold) Occurrences(count int) (first, last int) {
	if h.First >= 0 {
		return max(h.First, 1), h.Last
	}
	count = cmp.Or(h.Of, count)
	if h.Last != 0 {
		last = count + 1 + h.Last
	}
	if count == 0 || h.Last != 0 && last < 1 {
		return 0, 0
	}
	return max(count+1+h.First, 1), last
}

// Covers reports whether the nth occurrence is one to hold.
func (h Hold) Covers(nth int) bool { return nth >= h.First && (h.Last == 0 || nth <= h.Last) }

func matchesAny(pattern string, texts ...string) bool {
	return pattern == "" || slices.ContainsFunc(texts, func(text string) bool { return matches(pattern, text) })
}

func matches(pattern, text string) bool {
	head, rest, starred := strings.Cut(pattern, "*")
	if !starred {
		return pattern == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		var piece string
		if piece, rest, starred = strings.Cut(rest, "*"); !starred {
			return strings.HasSuffix(text, piece)
		}
		_, text, ok = strings.Cut(text, piece)
	}
	return false
}

// callFamilies maps each call that can be held to the other system calls that it stands for. Which
// of them a program makes depends on its libc and the architecture, so a hold never tells them apart.
var callFamilies = map[string][]string{
	"start":      {"set_robust_list"},
	"execve":     {"exec", "execveat"},
	"exit_group": {"exit"},
	"wait":       {"wait4", "waitid", "waitpid"},
	"kill":       {"pidfd_send_signal"},
	"sigaction":  {"rt_sigaction"},
	"setsid":     {"setpgid"},
	"sleep":      {"clock_nanosleep"},
	"open":       {"openat", "openat2", "creat"},
	"read":       {"readv", "pread64", "preadv", "preadv2", "recv", "recvfrom", "recvmsg"},
	"write":      {"writev", "pwrite64", "pwritev", "pwritev2", "send", "sendto", "sendmsg", "sendfile", "splice", "copy_file_range"},
	"stat":       {"lstat", "newfstatat", "statx", "access", "faccessat", "faccessat2"},
	"getdents":   {"getdents64"},
	"rename":     {"renameat", "renameat2"},
	"link":       {"linkat", "symlink", "symlinkat"},
	"unlink":     {"unlinkat", "rmdir"},
	"mkdir":      {"mkdirat", "mknod", "mknodat"},
	"chmod":      {"fchmod", "fchmodat"},
	"chdir":      nil,
	"truncate":   {"ftruncate"},
	"fsync":      {"fdatasync"},
	"flock":      {"fcntl"},
	"bind":       nil,
	"listen":     nil,
	"connect":    nil,
	"accept":     {"accept4"},
	"shutdown":   nil,
	"inotify":    {"inotify_add_watch"},
	"close":      nil,
	"futex":      nil,
	"poll":       {"ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2"},
}

// OnRequest reports whether a call is filtered only in the steps of a trial that has a hold on it.
// Waits are too frequent to slow in every trial. And a signal that comes before the agent has taken
// a call can fail it with EINTR, which dash does not survive for a close.
func OnRequest(call string) bool { return call == "close" || call == "futex" || call == "poll" }

// HoldableCalls lists the values of Hold.Call and Call.Name.
func HoldableCalls() []string { return slices.Sorted(maps.Keys(callFamilies)) }

// CallFamily gives the name under which a system call is held and watched.
func CallFamily(name string) (string, bool) {
	for family, members := range callFamilies {
		if name == family || slices.Contains(members, name) {
			return family, true
		}
	}
	return "", false
}
