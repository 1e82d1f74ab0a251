// Package helpers has a test's helpers outside its own package.
package helpers

import "testing"

// Start only logs.
func Start(t *testing.T) {
	t.Helper()
	t.Log("error log is at server.log")
}

// Check fails in two ways.
func Check(t *testing.T, open, saved bool) {
	t.Helper()
	t.Log("checking")
	if !open {
		t.Error("it is closed")
	}
	if !saved {
		t.Error("it is lost")
	}
}
