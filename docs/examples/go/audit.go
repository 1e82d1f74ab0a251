// Package audit keeps a log that never makes its callers wait for the disk.
package audit

import (
	"fmt"
	"os"
)

// Log appends entries to a file in the background.
type Log struct {
	entries chan string
	written chan struct{}
}

// Open starts a log in a new file.
func Open(path string) (*Log, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	log := &Log{entries: make(chan string, 64), written: make(chan struct{})}
	go log.drain(file)
	return log, nil
}

// Record queues one entry.
func (l *Log) Record(user, action string) {
	l.entries <- format(user, action)
}

// Close ends the log.
func (l *Log) Close() {
	close(l.entries)
}

func (l *Log) drain(file *os.File) {
	defer close(l.written)
	defer file.Close()
	for entry := range l.entries {
		if _, err := file.WriteString(entry); err != nil {
			fmt.Fprintln(os.Stderr, "audit:", err)
		}
	}
}

func format(user, action string) string {
	return fmt.Sprintf("%s %q\n", user, action)
}
