package sixteen

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s is %v, want %v", what, got, wanted)
	}
}

func TestWorkerAfterANap(t *testing.T) {
	w := StartWorker()
	time.Sleep(20 * time.Millisecond)
	want(t, "ready", w.Ready(), true)
}

func TestWorkerOnceStarted(t *testing.T) {
	w := StartWorker()
	<-w.Started
	want(t, "ready", w.Ready(), true)
}

func TestPoolCountsAtOnce(t *testing.T) {
	var p Pool
	want(t, "the square", p.Square(3), 9)
	want(t, "the count", p.Done(), 1)
}

func TestPoolCountsOnceClosed(t *testing.T) {
	var p Pool
	want(t, "the square", p.Square(3), 9)
	p.Close()
	want(t, "the count", p.Done(), 1)
}

func TestBusListenerInTheBackground(t *testing.T) {
	var b Bus
	go func() {
		<-b.Listen()
	}()
	time.Sleep(30 * time.Millisecond)
	want(t, "the audience", b.Publish("up"), 1)
}

func TestBusListenerFirst(t *testing.T) {
	var b Bus
	events := b.Listen()
	go b.Publish("up")
	select {
	case event := <-events:
		want(t, "the event", event, "up")
	case <-time.After(10 * time.Second):
		t.Fatal("no event")
	}
}

func TestLeaseByTheClock(t *testing.T) {
	l := NewLease(time.Now(), 50*time.Millisecond)
	want(t, "valid", l.Valid(time.Now()), true)
}

func TestLeaseAtGivenTimes(t *testing.T) {
	start := time.Unix(0, 0)
	l := NewLease(start, time.Second)
	want(t, "valid", l.Valid(start), true)
	want(t, "valid later", l.Valid(start.Add(time.Minute)), false)
}

func TestFetchInAHurry(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_, err := Fetch(ctx, func() string { return "page" })
	want(t, "the error", err, nil)
}

func TestFetchCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	_, err := Fetch(ctx, func() string {
		cancel()
		<-t.Context().Done()
		return "page"
	})
	want(t, "the error", err, context.Canceled)
}

func TestSaveUntilTheFileExists(t *testing.T) {
	path := filepath.Join(t.TempDir(), "note")
	saved := Save(path, "text")
	defer func() { <-saved }()
	for {
		time.Sleep(10 * time.Millisecond)
		if text, err := os.ReadFile(path); err == nil {
			want(t, "the note", string(text), "text")
			return
		}
	}
}

func TestSaveUntilItSaysSo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "note")
	want(t, "the error", <-Save(path, "text"), nil)
	text, _ := os.ReadFile(path)
	want(t, "the note", string(text), "text")
}

func TestJournalInStartingOrder(t *testing.T) {
	var j Journal
	var writers sync.WaitGroup
	for _, line := range []string{"a", "b"} {
		writers.Go(func() { j.Add(line) })
		time.Sleep(15 * time.Millisecond)
	}
	writers.Wait()
	want(t, "the first line", j.Lines()[0], "a")
}

func TestJournalInAnyOrder(t *testing.T) {
	var j Journal
	var writers sync.WaitGroup
	for _, line := range []string{"a", "b"} {
		writers.Go(func() { j.Add(line) })
	}
	writers.Wait()
	want(t, "the least line", slices.Min(j.Lines()), "a")
}

func TestDebounceBriefly(t *testing.T) {
	d := Debouncer{Quiet: 40 * time.Millisecond}
	d.Call()
	d.Call()
	want(t, "the bursts", d.Bursts(), 1)
}

func TestDebounceForLong(t *testing.T) {
	d := Debouncer{Quiet: time.Hour}
	d.Call()
	d.Call()
	want(t, "the bursts", d.Bursts(), 1)
}
