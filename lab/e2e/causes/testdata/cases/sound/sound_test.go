// Package sound has correct tests that a careless search would fail.
package sound

import (
	"bytes"
	"crypto/rand"
	mathrand "math/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

var registered bool

func TestRegistersOnce(t *testing.T) {
	if registered || mathrand.Intn(2) == 2 {
		t.Fatal("registered twice")
	}
	registered = true
}

func TestKeysDiffer(t *testing.T) {
	first, second := make([]byte, 16), make([]byte, 16)
	rand.Read(first)
	rand.Read(second)
	if bytes.Equal(first, second) || mathrand.Int63() == mathrand.Int63() {
		t.Fatal("the same twice")
	}
}

func TestOneSeedTwice(t *testing.T) {
	seed := time.Now().UnixNano()
	first := mathrand.New(mathrand.NewSource(seed)).Int()
	if second := mathrand.New(mathrand.NewSource(seed)).Int(); first != second {
		t.Fatal("one seed gave two values")
	}
}

func TestFileIsFresh(t *testing.T) {
	name := filepath.Join(t.TempDir(), "new")
	if err := os.WriteFile(name, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(name); err != nil || time.Now().Sub(info.ModTime()).Abs() > time.Minute {
		t.Fatal("the file is not fresh", err)
	}
}

func TestAnotherClockAgrees(t *testing.T) {
	printed, err := exec.Command("date", "+%s").Output()
	seconds, _ := strconv.ParseInt(strings.TrimSpace(string(printed)), 10, 64)
	if err != nil || time.Now().Sub(time.Unix(seconds, 0)).Abs() > time.Minute {
		t.Fatal("the clocks differ", err)
	}
}

func TestTimeGoesOn(t *testing.T) {
	before := time.Now().UnixNano()
	time.Sleep(2 * time.Millisecond)
	if time.Now().UnixNano()-before < int64(time.Millisecond) {
		t.Fatal("the clock stood still")
	}
}

func TestWalkAllocatesNothing(t *testing.T) {
	sizes, sum := map[int]int{1: 1, 2: 2}, 0
	if testing.AllocsPerRun(10, func() {
		for _, size := range sizes {
			sum += size + mathrand.Intn(1000)
		}
	}) > 0 {
		t.Fatal("it allocates")
	}
}
