package d

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestHelperProcess(t *testing.T) {
	if os.Getenv("HELPER") == "" {
		return
	}
	os.Stdout.WriteString(childLimit())
	os.Exit(0)
}

func ask() time.Duration {
	cmd := exec.Command(os.Args[0], "-test.run=TestHelperProcess")
	cmd.Env = []string{"HELPER=1"}
	out, _ := cmd.Output()
	d, _ := time.ParseDuration(string(out))
	return d
}

func TestReExec(t *testing.T) {
	limit := ask()
	done := make(chan struct{})
	go func() { close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
		t.Fatal("too slow")
	}
}
