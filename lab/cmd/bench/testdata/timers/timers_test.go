// Package timers has correct tests that spend most of their time waiting.
package timers

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

func TestHeartbeats(t *testing.T) {
	const nodes, beatsEach = 3, 5
	beats, seen := make(chan int), map[int]int{}
	for node := range nodes {
		go func() {
			ticker := time.NewTicker(100 * time.Millisecond)
			defer ticker.Stop()
			for range beatsEach {
				<-ticker.C
				beats <- node
			}
		}()
	}
	for range nodes * beatsEach {
		seen[<-beats]++
	}
	for node := range nodes {
		if seen[node] != beatsEach {
			t.Errorf("node %d beat %d times", node, seen[node])
		}
	}
}

func TestRetriesWithBackoff(t *testing.T) {
	requests := make(chan chan error)
	defer close(requests)
	go func() {
		refusals := 4
		for answer := range requests {
			if refusals--; refusals >= 0 {
				answer <- errors.New("busy")
			}
			close(answer)
		}
	}()
	tries := 1
	for pause := 50 * time.Millisecond; ; pause, tries = 2*pause, tries+1 {
		answer := make(chan error, 1)
		if requests <- answer; <-answer == nil {
			break
		}
		time.Sleep(pause)
	}
	if tries != 5 {
		t.Errorf("it took %d tries", tries)
	}
}

func TestLeaseExpires(t *testing.T) {
	var mu sync.Mutex
	holder := "first"
	time.AfterFunc(time.Second, func() {
		mu.Lock()
		defer mu.Unlock()
		holder = ""
	})
	isFree := func() bool {
		mu.Lock()
		defer mu.Unlock()
		return holder == ""
	}
	for deadline := time.Now().Add(30 * time.Second); !isFree(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the lease never expired")
		}
	}
}

func TestSlowServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(250 * time.Millisecond)
		_, _ = io.WriteString(w, "late")
	}))
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "late" {
		t.Errorf("got %q", body)
	}
}

func TestBatchesByTime(t *testing.T) {
	const count = 10
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	items, batches := make(chan int, count), make(chan []int, count)
	go func() {
		var batch []int
		ticker := time.NewTicker(200 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case item := <-items:
				batch = append(batch, item)
			case <-ticker.C:
				if len(batch) > 0 {
					batches <- batch
					batch = nil
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	for item := range count {
		items <- item
		time.Sleep(30 * time.Millisecond)
	}
	for next := 0; next < count; {
		for _, item := range <-batches {
			if item != next {
				t.Fatalf("got %d for %d", item, next)
			}
			next++
		}
	}
}
