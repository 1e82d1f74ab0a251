package trial

import (
	"os"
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
	return machine.Become(wanted.User, paths)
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
