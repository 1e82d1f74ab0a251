package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/docker/client"
)

// dial makes a client for the chosen engine. The choice goes into the environment because testcontainers
// reads it nowhere else, and would otherwise try one socket after another.
func dial() (*client.Client, error) {
	at, err := chooseEndpoint()
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(at.address, "ssh://") {
		return nil, fmt.Errorf("cannot reach %s: racelab does not speak ssh; forward the engine's socket with "+
			"`ssh -NL /tmp/engine.sock:/var/run/docker.sock HOST` and set DOCKER_HOST=unix:///tmp/engine.sock", at.address)
	}
	os.Setenv(client.EnvOverrideHost, at.address)
	if at.certificates != "" {
		os.Setenv(client.EnvOverrideCertPath, at.certificates)
		os.Setenv(client.EnvTLSVerify, "1")
	}
	// Ryuk is an image, and there may be no registry. The watchdog does its job.
	os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
	// Only Ryuk needs this path, and finding it out costs two slow requests.
	os.Setenv("TESTCONTAINERS_DOCKER_SOCKET_OVERRIDE", client.DefaultDockerHost)
	// It would be put before the names of images that exist only on this engine.
	os.Unsetenv("TESTCONTAINERS_HUB_IMAGE_NAME_PREFIX")

	docker, err := client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation())
	if err != nil {
		return nil, unreachable(at.address, err)
	}
	return docker, nil
}

type endpoint struct{ address, certificates string }

// chooseEndpoint follows the docker command: DOCKER_HOST, then the current context, then the usual sockets.
func chooseEndpoint() (endpoint, error) {
	if address := os.Getenv(client.EnvOverrideHost); address != "" {
		return endpoint{address: address}, nil
	}
	home, _ := os.UserHomeDir()
	configDir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	var config struct{ CurrentContext string }
	err := readJSON(filepath.Join(configDir, "config.json"), &config)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return endpoint{}, err
	}
	if name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), config.CurrentContext, "default"); name != "default" {
		return contextEndpoint(configDir, name)
	}
	sockets := []string{strings.TrimPrefix(client.DefaultDockerHost, "unix://"), filepath.Join(home, ".docker", "run", "docker.sock")}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		sockets = append(sockets, filepath.Join(dir, "docker.sock"))
	}
	for _, socket := range sockets {
		if _, err := os.Stat(socket); err == nil {
			return endpoint{address: "unix://" + socket}, nil
		}
	}
	return endpoint{address: client.DefaultDockerHost}, nil
}

func contextEndpoint(configDir, name string) (endpoint, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	if err := readJSON(filepath.Join(configDir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return endpoint{}, fmt.Errorf("cannot read the docker context %q; choose another, or set DOCKER_HOST: %w", name, err)
	}
	at := endpoint{address: meta.Endpoints.Docker.Host}
	if at.address == "" {
		return at, fmt.Errorf("the docker context %q names no engine; choose another, or set DOCKER_HOST", name)
	}
	certificates := filepath.Join(configDir, "contexts", "tls", id, "docker")
	if _, err := os.Stat(certificates); err == nil {
		at.certificates = certificates
	}
	return at, nil
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil || len(text) == 0 {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
