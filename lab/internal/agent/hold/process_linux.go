package hold

import (
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"syscall"

	proc "github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const (
	maxArgs          = 256  // bytes of a command line that holds can match
	forkedNotExecYet = 0x40 // PF_FORKNOEXEC
)

// process is what is known of one process. Its parent is the program that it was until its first
// exec, which unlike its parent's pid does not depend on whether that parent has left yet.
type process struct {
	wire.Process
	pid, parentPID int
	launcher       bool
	changedBy      int // a thread whose last call may have changed the program or the title
}

// processes has them by thread id.
type processes map[int]*process

func (known processes) of(thread int) *process {
	p := known[thread]
	if p == nil {
		pid := threadGroup(thread)
		if p = known[pid]; p == nil {
			p = &process{pid: pid}
			p.look()
			p.Parent, p.ParentTitle = p.Program, p.Title
			known[pid] = p
		}
		known[thread] = p
	}
	if p.changedBy != 0 {
		before := p.Process
		if p.look(); thread == p.changedBy || p.Process != before {
			p.changedBy = 0
		}
	}
	return p
}

func (known processes) forgetTheDead() {
	for thread := range known {
		if syscall.Access(proc.Path(thread, ""), 0) != nil {
			delete(known, thread)
		}
	}
}

func (p *process) look() {
	words := strings.Split(strings.TrimRight(proc.Head(p.pid, "cmdline"), "\x00"), "\x00")
	if p.launcher = len(words) > 1 && words[1] == launcherFlag; p.launcher {
		p.Program, p.Title = wire.LabProgram, wire.LabProgram
		return
	}
	// A login shell starts with a dash, and some daemons write a whole sentence over their name.
	name, rest, _ := strings.Cut(words[0], ": ")
	p.Program = printable(strings.TrimPrefix(path.Base(name), "-"))
	args := strings.TrimSpace(rest + " " + strings.Join(words[1:], " "))
	p.Args = printable(args[:min(len(args), maxArgs)])
	file, _ := os.Readlink(proc.Path(p.pid, "exe"))
	p.File, p.Go = printable(path.Base(file)), isGo(file)

	// PID (TITLE) STATE PPID PGRP SESSION TTY TPGID FLAGS
	stat := proc.Head(p.pid, "stat")
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if open < 0 || end < open || len(fields) < 7 {
		return // it was killed meanwhile
	}
	p.Title = printable(stat[open+1 : end])
	if p.parentPID == 0 {
		p.parentPID, _ = strconv.Atoi(fields[1])
	}
	p.Exec = wire.AfterExec
	if flags, _ := strconv.ParseUint(fields[6], 10, 64); flags&forkedNotExecYet != 0 {
		p.Exec = wire.BeforeExec
	}
}

var goPrograms sync.Map // by path

func isGo(program string) bool {
	if is, known := goPrograms.Load(program); known {
		return is == true
	}
	is := proc.IsGo(program)
	goPrograms.Store(program, is)
	return is
}

func threadGroup(thread int) int {
	if pid := numberAfter(proc.Head(thread, "status"), "\nTgid:"); pid > 0 {
		return pid
	}
	return thread
}

func numberAfter(text, label string) int {
	_, rest, _ := strings.Cut(text, label)
	line, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.Atoi(strings.TrimSpace(line))
	return number
}

// printable makes text survive JSON unchanged, so that the host and the agent match the same bytes.
func printable(text string) string { return strings.ToValidUTF8(text, "?") }
