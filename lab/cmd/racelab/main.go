// Command racelab repeats a race or a flaky test in containers, and reports how often it fails.
package main

import (
	"os"

	"github.com/racelab/racelab/lab/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
