// Supervisor runs a root task, its child and the child's review, and prints the root's outcome.
// With -wake-on row it has an ordering fault, which docs/races.md explains.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	wakeOn := flag.String("wake-on", "booking", "what wakes a parked parent: its child's row, or the booking of the child's result")
	flag.Parse()
	rule, known := map[string]wakeRule{"row": rowIsDone, "booking": resultIsBooked}[*wakeOn]
	if !known {
		fmt.Fprintf(os.Stderr, "supervisor: -wake-on is row or booking, not %q\n", *wakeOn)
		os.Exit(2)
	}
	fmt.Println(supervise(rule))
}
