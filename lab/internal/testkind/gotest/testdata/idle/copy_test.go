package idle

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
)

var (
	initialisedBy = os.Getpid()
	calls         int
	_             = call()
)

func call() int {
	calls++
	return calls
}

func TestCopy(t *testing.T) {
	fmt.Println("copy:", initialisedBy != os.Getpid(), "trial:", os.Getenv("TRIAL"), "calls:", call())
	fmt.Println("drew", rand.Uint64())
	runtime.GC()
	TestServes(t)
	TestSpins(t)
}
