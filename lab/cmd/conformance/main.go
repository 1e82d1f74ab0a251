// Conformance boots a Debian guest under qemu's software emulation, and runs the suite in
// lab/e2e/conformance against each of its engines. Run it from the repository's top directory.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

var engines = []string{"docker", "podman", "docker-rootless", "podman-rootless"}

var (
	arch    = flag.String("arch", runtime.GOARCH, "the guest's architecture: amd64 or arm64")
	chosen  = flag.String("engines", strings.Join(engines, ","), "the engines to test")
	mirror  = flag.String("mirror", "", "the URL of a Debian mirror (default: the one that apt uses)")
	pattern = flag.String("run", "", "run only the tests that match, as in go test")
	stay    = flag.Bool("stay", false, "keep the guest running afterwards, until an interrupt")
)

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	emulated, known := machines[*arch]
	if !known {
		return fmt.Errorf("there is no guest for %q; give -arch amd64 or arm64", *arch)
	}
	names := strings.Split(*chosen, ",")
	for _, name := range names {
		if !slices.Contains(engines, name) {
			return fmt.Errorf("there is no engine %q; choose from %s", name, strings.Join(engines, ", "))
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "racelab-guest-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	disk, err := ensureDisk(ctx, *arch, *mirror)
	if err != nil {
		return err
	}
	suiteArgs, err := provide(ctx, dir)
	if err != nil {
		return err
	}
	g, err := boot(ctx, emulated, disk, dir)
	if err != nil {
		return err
	}
	defer g.stop()

	var failures error
	for _, name := range names {
		if err := test(ctx, g, name, suiteArgs); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s on %s failed: %w", name, *arch, err))
		} else {
			log.Printf("%s on %s passed", name, *arch)
		}
	}
	if *stay {
		log.Printf("the guest is still running; for a shell: ssh -S %s root@guest", filepath.Join(dir, "control"))
		<-ctx.Done()
	}
	return failures
}

// provide makes up for the guest's lack of a network, without which it cannot compile tmux: this machine's engine
// builds the image. It cannot do so for another architecture, where the races in tmux are left out.
func provide(ctx context.Context, dir string) (suiteArgs []string, err error) {
	if *arch != runtime.GOARCH {
		return []string{"-skip", "InTmux"}, nil
	}
	archive := filepath.Join(dir, "images.tar")
	const script = `racelab() { go run -trimpath ./lab/cmd/racelab "$@"; }
		base=$(racelab images build); tmux=$(racelab images build --tmux 3.7c)
		racelab images save "$0" "$base" "$tmux"`
	if err := command(ctx, "", "sh", "-ec", script, archive).Run(); err != nil {
		return nil, fmt.Errorf("build the guest's images on this machine's engine: %w", err)
	}
	return []string{"-images", archive}, nil
}

func test(ctx context.Context, g *guest, engine string, suiteArgs []string) error {
	host, err := g.start(ctx, engine)
	if err != nil {
		return err
	}
	log.Printf("testing %s at DOCKER_HOST=%s", engine, host)
	suite := command(ctx, "", append([]string{
		"go", "test", "-trimpath", "-tags", "conformance", "./lab/e2e/conformance", "-v", "-count", "1", "-timeout", "2h", "-run", *pattern, "-disposable",
	}, suiteArgs...)...)
	suite.Env = append(suite.Environ(), "DOCKER_HOST="+host)
	return suite.Run()
}
