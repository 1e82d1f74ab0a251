package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// WatchdogCommand is the hidden command that must call Watch with its one argument and its stdin.
const WatchdogCommand = "watchdog"

// allRemoved tells the watchdog that nothing is left to do.
const allRemoved = "done"

// Watchdog starts this program again, detached, to remove this Engine's containers should the process
// end without Close. A running agent leaves by itself; a container that was only created, or a job, would stay.
func (e *Engine) Watchdog() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watchdog != nil {
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("start the watchdog: %w", err)
	}
	r, w, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("start the watchdog: %w", err)
	}
	defer r.Close()
	cmd := exec.Command(program, WatchdogCommand, e.owner)
	cmd.Stdin = r
	// In a session of its own, it outlives a signal to racelab's whole process group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		w.Close()
		return fmt.Errorf("start the watchdog: %w", err)
	}
	go cmd.Wait() //nolint:errcheck // only reaps it
	e.watchdog = w
	return nil
}

// Watch waits for pipe to close, and then removes the owner's containers unless told that they are gone.
func Watch(owner string, pipe io.Reader) error {
	const (
		every    = 500 * time.Millisecond
		inFlight = 8 * time.Second // a request to create one can outlast the process that made it
	)
	if owner == "" {
		return errors.New("the watchdog needs an owner")
	}
	if said, _ := io.ReadAll(pipe); string(said) == allRemoved {
		return nil
	}
	far, err := dial()
	if err != nil {
		return err
	}
	defer far.docker.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	for start := time.Now(); ; time.Sleep(every) {
		err := removeOwned(ctx, far.docker, owner)
		if ctx.Err() != nil || err == nil && time.Since(start) > inFlight {
			return err
		}
	}
}
