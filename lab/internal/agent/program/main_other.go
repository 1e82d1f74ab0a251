//go:build !linux

// Command program is racelab's agent, which runs only on Linux.
package main

import "log"

func main() { log.Fatal("the agent runs only on Linux") }
