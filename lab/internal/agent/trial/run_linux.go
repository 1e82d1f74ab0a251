package trial

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/launch"
	"github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

type programName struct{ name, dir string }

// program is a name resolved on PATH.
type program struct {
	file      string
	stillborn func() error
}

// find searches PATH once a block, as a shell's hash table would, unless afresh is set.
func (m *memo) find(key programName, path string, afresh bool) (*program, error) {
	const mostRemembered = 1000 // names inside TRIAL_DIR never repeat
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.programs[key]; known != nil && !afresh {
		return known, nil
	}
	file, err := launch.Find(key.name, path, key.dir)
	if err != nil {
		return nil, err
	}
	if len(m.programs) >= mostRemembered {
		clear(m.programs)
	}
	m.programs[key] = &program{file, sync.OnceValue(func() error { return launch.Stillborn(file, path, key.dir) })}
	return m.programs[key], nil
}

func inWorkDir(path string) string {
	switch {
	case filepath.IsAbs(path):
		return path
	case path == "" || path == ".":
		return wire.WorkDir
	}
	return wire.WorkDir + "/" + path
}

func cannotStart(name string, cause error) error {
	return faultf(wire.CannotStart, "cannot start %s: %v", name, cause)
}

func (a *actor) command(run *wire.Run) (process.Command, error) {
	if len(run.Args) == 0 {
		return process.Command{}, faultf(wire.BadSetup, "a run step names no program")
	}
	command := process.Command{Args: make([]string, len(run.Args)), Env: a.environment(), Stdin: a.null}
	for i, arg := range run.Args {
		var err error
		if command.Args[i], err = a.expand(arg); err != nil {
			return command, err
		}
	}
	dir, err := a.expand(run.Dir)
	command.Dir = inWorkDir(dir)
	command.Env = environment(command.Env).with("PWD=" + a.workingDir(command.Dir))
	return command, err
}

func (a *actor) start(command process.Command) (*process.Child, *program, error) {
	name := command.Args[0]
	for afresh := false; ; afresh = true {
		found, err := a.memo.find(programName{name, command.Dir}, a.path(), afresh)
		if err != nil {
			return nil, nil, cannotStart(name, err)
		}
		command.Path = found.file
		spawn := a.spawn
		if a.copies && slices.Contains(command.Args, wire.GoTestFlag) && strings.HasPrefix(command.Path, wire.BinDir+"/") {
			spawn = a.copiers.Spawner(command, spawn)
		}
		child, err := a.lab.children.Start(spawn, command)
		switch {
		case err == nil:
			return child, found, nil
		case passing(err):
			return nil, nil, fmt.Errorf("could not start %s: %w", name, err)
		case afresh:
			return nil, nil, cannotStart(name, launch.Explain(found.file, a.path(), command.Dir, err))
		}
	}
}

// passing tells an error that the next trial may not meet.
func passing(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EAGAIN || errno == syscall.ENOMEM || errno == syscall.EMFILE || errno == syscall.ENFILE || errno == syscall.ETXTBSY
}

// execution is one program's run.
type execution struct {
	program *program
	at      time.Time
	ended   bool
	status  syscall.WaitStatus
	stdout  output // empty unless asked for
	stderr  output // with stdout, unless that was asked for
}

// execute gives stdout and stderr one pipe, which keeps their order, unless stdout is wanted alone.
func (a *actor) execute(command process.Command, to *output, wantStdout bool, deadline time.Time) (*execution, error) {
	e := new(execution)
	var streams []*stream
	var writeEnds []int
	defer func() {
		// The writing ends stay open until now, so that the program's exit is the only thing to wake for.
		closeAll(writeEnds...)
		for _, s := range streams {
			s.drain(a.buffer)
			s.capture = nil
		}
	}()
	captures := []*output{&e.stderr, &e.stdout}
	if !wantStdout {
		captures = captures[:1]
	}
	for _, capture := range captures {
		s, writeEnd, err := newStream(to, capture)
		if err != nil {
			return nil, err
		}
		s.framed = slices.Contains(command.Args, wire.GoTestFlag)
		a.watch(s)
		streams, writeEnds = append(streams, s), append(writeEnds, writeEnd)
	}
	command.Stderr, command.Stdout = writeEnds[0], writeEnds[len(writeEnds)-1]
	child, found, err := a.start(command)
	if err != nil {
		return nil, err
	}
	defer child.Close()
	e.program = found
	if e.at, e.ended, err = a.awaitExit(child, deadline); !e.ended {
		if err == nil && deadline.Equal(a.deadline) {
			a.dumpStacks(child, &e.stderr)
		}
		child.Kill()
	}
	e.status, _ = child.Status()
	return e, err
}

func (a *actor) run(run *wire.Run, to *output, deadline time.Time) (finding, error) {
	command, err := a.command(run)
	if err != nil {
		return finding{}, err
	}
	e, err := a.execute(command, to, readsStdout(run) || run.Stderr != nil, deadline)
	if err != nil {
		return finding{}, err
	}
	name := command.Args[0]
	if !e.ended {
		return outOfTime(e.at, name+" was still running at the time limit"), nil
	}
	if e.status.ExitStatus() > 0 {
		if cause := errors.Join(e.program.stillborn(), launch.Complaint(name, e.status.ExitStatus(), e.stderr.head)); cause != nil {
			return finding{}, cannotStart(name, cause)
		}
	}
	return a.checkRun(run, name, e)
}
