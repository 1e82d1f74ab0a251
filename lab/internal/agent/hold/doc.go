// Package hold delays and watches a trial from inside its container, on Linux alone. For the system
// calls of unmodified programs, a seccomp filter hands each call of interest to the agent, and lets it
// go on once the agent answers. For the statements of rewritten Go tests, it fills and reads the memory
// of package hook.
package hold
