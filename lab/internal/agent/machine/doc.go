// Package machine makes a container like a CI runner: an interface with a private address, a name that
// resolves, and an ordinary user. It is the only work for which the agent is privileged.
package machine
