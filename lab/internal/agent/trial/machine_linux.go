package trial

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/racelab/racelab/lab/internal/agent/machine"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// openFiles is a runner's limit. Some engines give 1024.
const openFiles = 65536

// becomeRunner changes nothing outside a container, where the agent is not process 1.
func (l *lab) becomeRunner() error {
	wanted := l.setup.Machine
	if wanted == nil || os.Getpid() != 1 {
		return nil
	}
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		limit.Cur = min(limit.Max, openFiles)
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) // the engine's then stays
	}
	if os.Getuid() != 0 {
		return nil
	}
	if wanted.Isolated {
		if err := machine.Connect(); err != nil {
			l.observed.NetworkFault = err.Error()
		}
	}
	paths := []string{wire.WorkDir, l.self}
	for _, layer := range l.setup.Layers {
		paths = append(paths, layer.Archive)
	}
	// An image's own WorkDir, such as one that a setup filled, is not empty and stays.
	if wanted.CopyAt != "" && syscall.Rmdir(wire.WorkDir) == nil {
		if err := os.Symlink(wanted.CopyAt, wire.WorkDir); err != nil {
			return err
		}
	}
	return machine.Become(wanted.User, paths)
}

// placeCopy makes the directory that gets the user's files.
func (l *lab) placeCopy() error {
	if l.setup.Machine == nil || l.setup.Machine.CopyAt == "" {
		return os.MkdirAll(wire.WorkDir, 0o755)
	}
	l.copyDir = l.setup.Machine.CopyAt
	if target, _ := os.Readlink(wire.WorkDir); target == l.copyDir {
		return os.MkdirAll(l.copyDir, 0o755)
	}
	// A path that is joined with .. and cleaned, as by filepath.Join, still leads up from a link.
	return cmp.Or(os.MkdirAll(filepath.Dir(l.copyDir), 0o755), os.Symlink(wire.WorkDir, l.copyDir))
}

// workingDir is a directory's name for PWD, from which os.Getwd takes it.
func (l *lab) workingDir(dir string) string {
	if within, inside := strings.CutPrefix(dir+"/", wire.WorkDir+"/"); inside && l.copyDir != "" {
		return filepath.Join(l.copyDir, within)
	}
	return filepath.Clean(dir)
}

// withGo points to the toolchain and the modules, where the image has them.
func (l *lab) withGo(env environment) environment {
	if !exists(wire.GoRoot) {
		return env
	}
	env = env.with("GOROOT="+wire.GoRoot, "GOTOOLCHAIN=local")
	if l.isolated() {
		env = env.with("GOPROXY=off")
		if exists(wire.GoModules) {
			env = env.with("GOMODCACHE=" + wire.GoModules)
		}
	}
	return env
}

func (l *lab) isolated() bool { return l.setup.Machine != nil && l.setup.Machine.Isolated }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
