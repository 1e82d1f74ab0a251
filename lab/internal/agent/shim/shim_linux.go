// Package shim makes one program slow or late. The stand-in is a script whose interpreter is the
// agent, so it needs no shell and finds its settings whatever the caller's environment is.
package shim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/launch"
	"github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// The agent's first argument when it runs as a stand-in, and as a late stand-in's helper.
const (
	Role     = "shim"
	LateRole = "shim-late"
)

// Dir contains the stand-in, and goes first on PATH.
const Dir = wire.LabDir + "/shim"

// Each firing appends one byte.
const firingsFile = wire.LabDir + "/shim-firings"

type settings struct {
	wire.Shim
	Real string `json:"real"` // for a caller whose PATH does not have the program
}

// Counter counts firings.
type Counter struct {
	file *os.File
	seen int64
}

// Install writes the stand-in for the program at realPath.
func Install(s wire.Shim, realPath, agentPath string) (*Counter, error) {
	text, err := json.Marshal(settings{s, realPath})
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(Dir, 0o755); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(Dir, s.Program), fmt.Appendf(nil, "#!%s %s\n%s\n", agentPath, Role, text), 0o755); err != nil {
		return nil, err
	}
	// On a noexec mount a search of PATH would pass it over in silence.
	if _, err := launch.Find(s.Program, Dir, "/"); err != nil {
		return nil, fmt.Errorf("%w; %s must not be mounted noexec", err, wire.LabDir)
	}
	file, err := os.Create(firingsFile)
	if err != nil {
		return nil, err
	}
	return &Counter{file: file}, file.Chmod(0o666)
}

// Take returns the number of firings since it was last called. A nil Counter has none.
func (c *Counter) Take() int {
	var stat syscall.Stat_t
	if c == nil || syscall.Fstat(int(c.file.Fd()), &stat) != nil {
		return 0
	}
	fired := stat.Size - c.seen
	c.seen = stat.Size
	return int(fired)
}

// Run is the stand-in. It returns nil when it has left the call to a late helper.
func Run(script string, args []string) error {
	text, err := os.ReadFile(script)
	if err != nil {
		return err
	}
	_, text, _ = bytes.Cut(text, []byte("\n"))
	var s settings
	if err := json.Unmarshal(text, &s); err != nil {
		return fmt.Errorf("read shim %s: %w", script, err)
	}
	argv := append([]string{s.Program}, args...)
	program := s.next()
	if s.Subcommand == "" || slices.Contains(args, s.Subcommand) {
		if err := countFiring(); err != nil {
			return err
		}
		if s.Late > 0 {
			return startHelper(s.Late, program, argv)
		}
		sleep(s.Slow)
	}
	return become(program, argv)
}

// next is the program that the caller would have run without the stand-in.
func (s settings) next() string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return filepath.Clean(dir) == Dir })
	if found, err := launch.Find(s.Program, strings.Join(dirs, ":"), "."); err == nil {
		return found
	}
	return s.Real
}

func countFiring() error {
	fd, err := syscall.Open(firingsFile, syscall.O_WRONLY|syscall.O_APPEND|syscall.O_CLOEXEC, 0)
	if err == nil {
		_, err = syscall.Write(fd, []byte{'.'})
	}
	return os.NewSyscallError("count the shim's firing", err)
}

// startHelper gives the helper none of the caller's output, for whose end the caller may wait.
func startHelper(delay time.Duration, program string, argv []string) error {
	null, err := syscall.Open(os.DevNull, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_, err = syscall.ForkExec("/proc/self/exe", append([]string{"racelab-agent", LateRole, delay.String(), program}, argv...), &syscall.ProcAttr{
		Env:   append([]string{process.LateShim.Marker()}, os.Environ()...),
		Files: []uintptr{0, uintptr(null), uintptr(null)},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	return os.NewSyscallError("start the late shim's helper", err)
}

// RunLate is the helper: it waits, and becomes the program.
func RunLate(delay, program string, argv []string) error {
	wait, err := time.ParseDuration(delay)
	if err != nil {
		return err
	}
	sleep(wait)
	return become(program, argv)
}

func become(program string, argv []string) error {
	return fmt.Errorf("shim: run %s: %w", program, syscall.Exec(program, argv, os.Environ()))
}

// sleep is finer than time.Sleep, which rounds up to a millisecond.
func sleep(d time.Duration) {
	left := syscall.NsecToTimespec(int64(d))
	for interrupted := true; interrupted; {
		interrupted = syscall.Nanosleep(&left, &left) == syscall.EINTR
	}
}
