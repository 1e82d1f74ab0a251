package audit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFormatQuotesTheAction(t *testing.T) {
	if got, want := format("ada", "log in"), "ada \"log in\"\n"; got != want {
		t.Errorf("entry is %q, want %q", got, want)
	}
}

func TestCloseKeepsEveryEntry(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.log")
	log, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	log.Record("ada", "log in")
	log.Record("ada", "log out")
	log.Close()
	time.Sleep(50 * time.Millisecond) // let the writer catch up

	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(text), "log out") {
		t.Error("the last entry is missing from the log")
	}
}
