// Package hold delays and watches the system calls of unmodified programs, with a seccomp filter
// that hands each call of interest to the agent and lets it go on once the agent answers.
// It runs inside the container, and works on Linux alone.
package hold
