// Standin takes the agent's place in tests. It obeys its arguments, or else each line of its stdin.
package main

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

func main() {
	for _, order := range os.Args[1:] {
		obey(order)
	}
	if len(os.Args) > 1 {
		return
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		obey(lines.Text())
	}
}

func obey(order string) {
	switch verb, object, _ := strings.Cut(order, " "); verb {
	case "who":
		fmt.Println("pid", os.Getpid(), "uid", os.Getuid())
	case "read":
		text, err := os.ReadFile(object)
		fmt.Println(strconv.Quote(string(text)), err)
	case "write":
		fmt.Println(os.WriteFile(object, []byte("written"), 0o644))
	case "fill":
		fmt.Println(os.WriteFile(object, make([]byte, 4<<20), 0o644))
	case "fail":
		fmt.Fprintln(os.Stderr, object)
		os.Exit(3)
	case "hang":
		fmt.Println("hanging")
		time.Sleep(10 * time.Minute)
	case "grow":
		var kept []string
		for range 1024 {
			kept = append(kept, strings.Repeat("x", 1<<20))
		}
		fmt.Println(len(kept))
	}
}
