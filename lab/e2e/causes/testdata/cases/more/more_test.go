// Package more has a flaky test for each further way of leaving something to chance, and its fix.
package more

import (
	"fmt"
	"maps"
	"math/rand"
	randv2 "math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

func hosts() map[string]int {
	byName := map[string]int{}
	for i := range 40 {
		byName["host"+strconv.Itoa(i)] = i
	}
	return byName
}

func TestLargeMap(t *testing.T) {
	if names := slices.Collect(maps.Keys(hosts())); names[0] == "host7" {
		t.Fatal("the spare host is first")
	}
}

func TestLargeMapFixed(t *testing.T) {
	if names := slices.Sorted(maps.Keys(hosts())); names[0] == "host7" {
		t.Fatal("the spare host is first")
	}
}

func TestTwoDice(t *testing.T) {
	first := randv2.IntN(16)
	noise := randv2.IntN(1000)
	second := randv2.IntN(16)
	if first == 3 && second == 11 {
		t.Fatal("unlucky", noise)
	}
}

func TestSeededByTime(t *testing.T) {
	generator := rand.New(rand.NewSource(time.Now().UnixNano()))
	if generator.Intn(200) == 77 {
		t.Fatal("unlucky")
	}
}

func TestSeededByTimeFixed(t *testing.T) {
	generator := rand.New(rand.NewSource(1))
	if generator.Intn(200) != 81 {
		t.Fatal("the seed was changed")
	}
}

func TestLastMonth(t *testing.T) {
	now := time.Now().UTC()
	if now.AddDate(0, -1, 0).Month() == now.Month() {
		t.Fatal("last month is this month")
	}
}

func TestTomorrow(t *testing.T) {
	now := time.Now()
	if now.Add(24*time.Hour).Hour() != now.Hour() {
		t.Fatal("another hour")
	}
}

func TestTomorrowFixed(t *testing.T) {
	now := time.Now().UTC()
	if now.Add(24*time.Hour).Hour() != now.Hour() {
		t.Fatal("another hour")
	}
}

func TestEpoch(t *testing.T) {
	if got := time.Unix(0, 0).Format("15:04"); got != "00:00" {
		t.Fatal("it began at", got)
	}
}

func TestThirdReading(t *testing.T) {
	began := time.Now()
	time.Sleep(3 * time.Millisecond)
	name := time.Now().UTC().Format("2006-01-02") + ".log"
	if want := time.Now().UTC().Format("2006-01-02") + ".log"; name != want {
		t.Fatal("another name after", time.Since(began))
	}
}

var buffers sync.Pool

func TestPool(t *testing.T) {
	buffers.Put(new([64]byte))
	label := fmt.Sprint("pooled")
	if buffers.Get() == nil {
		t.Fatal("nothing is", label)
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func TestServe(t *testing.T) {
	server, err := net.Listen("tcp", freeAddress(t))
	if err != nil {
		t.Fatal(err)
	}
	server.Close()
}

func TestServeFixed(t *testing.T) {
	for range 3 {
		if server, err := net.Listen("tcp", freeAddress(t)); err == nil {
			server.Close()
			return
		}
	}
	t.Fatal("no port")
}

func TestCount(t *testing.T) {
	var workers sync.WaitGroup
	last := 0
	for i := range 2 {
		workers.Go(func() { last = i + 1 })
	}
	if workers.Wait(); last == 0 {
		t.Fatal("nobody ran")
	}
}

func Example_sizes() {
	for name := range map[string]int{"small": 1, "large": 2} {
		fmt.Println(name)
	}
	// Output:
	// small
	// large
}
