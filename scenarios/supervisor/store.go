package main

import (
	"hash/fnv"
	"slices"
	"sync"
)

// A task's report is this many pages, which take a few milliseconds to write.
const reportPages = 768

// task is a row of the store. Its name and parent never change.
type task struct {
	name   string
	parent *task

	// Under the store's lock.
	status status
	done   bool // set by the worker, before its result reaches the loop
}

// status is what the loop has booked about a task.
type status int

const (
	waiting status = iota
	running
	parked
	booked
)

type store struct {
	mu    sync.Mutex
	tasks []*task

	checksum uint64 // of the last report; only the loop writes reports
}

func (s *store) add(name string, parent *task) *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &task{name: name, parent: parent}
	s.tasks = append(s.tasks, t)
	return t
}

// finish marks a row done, and refuses while it has an open child.
func (s *store) finish(t *task) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.done = s.allChildren(t, rowIsDone)
	return t.done
}

func (s *store) setStatus(t *task, to status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.status = to
}

// claim marks as running the tasks that are new, or parked and due to wake.
func (s *store) claim(wakes wakeRule) (fresh, woken []*task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tasks {
		switch {
		case t.status == waiting:
			fresh = append(fresh, t)
		case t.status == parked && s.allChildren(t, wakes):
			woken = append(woken, t)
		default:
			continue
		}
		t.status = running
	}
	return fresh, woken
}

func (s *store) allChildren(parent *task, holds func(*task) bool) bool {
	return !slices.ContainsFunc(s.tasks, func(t *task) bool { return t.parent == parent && !holds(t) })
}

// writeReport is work that never blocks, like an embedded database's write. It leaves rows unlocked.
func (s *store) writeReport(t *task) {
	var page [4096]byte
	copy(page[:], t.name)
	sum := fnv.New64a()
	for range reportPages {
		sum.Write(page[:])
	}
	s.checksum = sum.Sum64()
}
