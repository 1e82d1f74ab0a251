// Package sixteen has eight tests that race and eight that are correct, in pairs over the same code.
package sixteen

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Worker becomes ready some time after Start.
type Worker struct {
	ready   atomic.Bool
	Started chan struct{}
}

func StartWorker() *Worker {
	w := &Worker{Started: make(chan struct{})}
	go func() {
		w.ready.Store(true)
		close(w.Started)
	}()
	return w
}

func (w *Worker) Ready() bool { return w.ready.Load() }

// Pool answers a job before it counts it.
type Pool struct {
	done    atomic.Int64
	running sync.WaitGroup
}

func (p *Pool) Square(n int) int {
	answer := make(chan int, 1)
	p.running.Go(func() {
		answer <- n * n
		p.done.Add(1)
	})
	return <-answer
}

func (p *Pool) Close()      { p.running.Wait() }
func (p *Pool) Done() int64 { return p.done.Load() }

// Bus drops what is published while nobody listens.
type Bus struct {
	mu        sync.Mutex
	listeners []chan string
}

func (b *Bus) Listen() <-chan string {
	events := make(chan string, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listeners = append(b.listeners, events)
	return events
}

func (b *Bus) Publish(event string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, events := range b.listeners {
		events <- event
	}
	return len(b.listeners)
}

// Lease ends by itself.
type Lease struct{ until time.Time }

func NewLease(now time.Time, length time.Duration) Lease { return Lease{now.Add(length)} }
func (l Lease) Valid(now time.Time) bool                 { return now.Before(l.until) }

// Fetch gives up when its context does.
func Fetch(ctx context.Context, load func() string) (string, error) {
	loaded := make(chan string, 1)
	go func() {
		loaded <- load()
	}()
	select {
	case text := <-loaded:
		return text, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Save writes a file in the background.
func Save(path, text string) <-chan error {
	saved := make(chan error, 1)
	go func() {
		saved <- os.WriteFile(path, []byte(text), 0o600)
	}()
	return saved
}

// Journal keeps lines in the order in which they come.
type Journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *Journal) Add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *Journal) Lines() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lines
}

// Debouncer counts the bursts of calls that are closer together than Quiet.
type Debouncer struct {
	Quiet  time.Duration
	timer  *time.Timer
	bursts atomic.Int64
}

func (d *Debouncer) Call() {
	if d.timer == nil || !d.timer.Stop() {
		d.bursts.Add(1)
	}
	d.timer = time.AfterFunc(d.Quiet, func() {})
}

func (d *Debouncer) Bursts() int64 { return d.bursts.Load() }
