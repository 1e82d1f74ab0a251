// Package engine builds images, starts limited containers and cleans up after them.
// It is the only package that talks to Docker.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/racelab/racelab/lab/internal/store"
)

// patience bounds a request that must not hang, or that must finish even after an interrupt.
const patience = 30 * time.Second

// Engine is a connection to Docker, and the owner of the containers that it starts.
type Engine struct {
	*connection
	provider *testcontainers.DockerProvider
	host     store.Host
	owner    string
	// lax says why containers must go without no-new-privileges. It is "" where they need not.
	lax string

	mu       sync.Mutex
	standing int      // containers that may still exist
	watchdog *os.File // the pipe that the watchdog waits on

	noIPv6 atomic.Bool
}

// Connect reaches the engine that the docker command would use, and no other.
func Connect(ctx context.Context) (*Engine, error) {
	c, err := dial()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	info, err := c.docker.Info(ctx)
	if err != nil {
		c.docker.Close()
		return nil, unreachable(c.address, err)
	}
	if info.OSType != "linux" {
		c.docker.Close()
		return nil, fmt.Errorf("the engine runs %s containers; switch it to Linux containers", info.OSType)
	}
	return &Engine{
		connection: c, provider: newProvider(c.docker), owner: rand.Text(), lax: whyLax(ctx, c.docker, info),
		host: store.Host{
			Name: info.Name, Engine: info.ServerVersion, OS: info.OperatingSystem, Kernel: info.KernelVersion,
			Arch: goArch(info.Architecture), CPUs: info.NCPU, Cgroup: info.CgroupVersion, Storage: info.Driver,
		},
	}, nil
}

func whyLax(ctx context.Context, docker *client.Client, info system.Info) string {
	switch {
	case strings.HasPrefix(info.DockerRootDir, "/var/snap/"):
		return "a Snap" // nothing starts under it
	case slices.Contains(info.SecurityOptions, "name=apparmor") && !slices.Contains(info.SecurityOptions, "name=rootless") && isPodman(ctx, docker):
		// crun would stack the container's profile on its own, and then no process could signal another.
		return "under AppArmor"
	}
	return ""
}

func isPodman(ctx context.Context, docker *client.Client) bool {
	version, _ := docker.ServerVersion(ctx) // an engine that does not say is taken at its API's word
	return slices.ContainsFunc(version.Components, func(c types.ComponentVersion) bool { return strings.HasPrefix(c.Name, "Podman") })
}

func unreachable(address string, err error) error {
	remedy := "start Docker or Podman's socket (`systemctl --user start podman.socket`), or point DOCKER_HOST at an engine that runs"
	if strings.HasPrefix(address, "ssh://") {
		remedy = "ssh must log in without a question, and find the command docker there"
	} else if errors.Is(err, os.ErrPermission) {
		remedy = "add your user to the group docker, or use a rootless engine"
	}
	return fmt.Errorf("no Docker engine answers at %s; %s: %w", address, remedy, err)
}

type silence struct{}

func (silence) Printf(string, ...any) {}

// newProvider does without NewDockerProvider, which takes its settings only from the whole process's
// environment, and tries one engine after another.
func newProvider(docker *client.Client) *testcontainers.DockerProvider {
	// Naming the default network keeps testcontainers from looking for one, or making its own.
	options := &testcontainers.DockerProviderOptions{GenericProviderOptions: &testcontainers.GenericProviderOptions{Logger: silence{}}}
	testcontainers.WithDefaultBridgeNetwork(testcontainers.Bridge).ApplyDockerTo(options)
	testcontainers.DefaultNetwork(testcontainers.Bridge).ApplyDockerTo(options) //nolint:staticcheck // nothing replaces it
	provider := &testcontainers.DockerProvider{DockerProviderOptions: options}
	provider.SetClient(docker)
	// Ryuk is an image, and there may be no registry: the watchdog does its job. This switch has no setter.
	noRyuk := reflect.ValueOf(provider).Elem().FieldByName("config").FieldByName("RyukDisabled")
	*(*bool)(noRyuk.Addr().UnsafePointer()) = true
	return provider
}

func goArch(machine string) string {
	switch machine {
	case "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	}
	return machine
}

// Host describes the machine on which containers run.
func (e *Engine) Host() store.Host { return e.host }

// Address is where the engine was reached.
func (e *Engine) Address() string { return e.address }

// Describe says what kind of engine this is, and where it was reached.
func (e *Engine) Describe(ctx context.Context) string {
	product := "Docker"
	if isPodman(ctx, e.docker) {
		product = "Podman"
	}
	text := fmt.Sprintf("%s %s at %s", product, e.host.Engine, e.Address())
	if e.lax != "" {
		text += " (" + e.lax + ", so containers go without no-new-privileges)"
	}
	return text
}

func (e *Engine) count(containers int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.standing += containers
}

// Close removes every container that this Engine started. If it cannot, the watchdog keeps trying.
func (e *Engine) Close() (err error) {
	e.mu.Lock()
	standing, watchdog := e.standing, e.watchdog
	e.watchdog = nil
	e.mu.Unlock()

	if standing > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		err = removeOwned(ctx, e.docker, e.owner)
	}
	if watchdog != nil {
		if err == nil {
			_, _ = watchdog.WriteString(allRemoved) // untold, it only looks in vain
		}
		watchdog.Close()
	}
	return errors.Join(err, e.docker.Close())
}
