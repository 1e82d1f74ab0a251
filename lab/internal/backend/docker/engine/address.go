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

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/docker/client"
)

// dial makes a client for the chosen engine, and reads the docker command's settings.
func dial() (*client.Client, *configfile.ConfigFile, error) {
	home, _ := os.UserHomeDir()
	settings, err := config.Load(cmp.Or(os.Getenv(config.EnvOverrideConfigDir), filepath.Join(home, ".docker")))
	if err != nil && !errors.Is(err, fs.ErrPermission) && os.Getenv(client.EnvOverrideHost) == "" {
		return nil, nil, err
	}
	at, err := chooseEndpoint(settings)
	if err != nil {
		return nil, nil, err
	}
	if strings.HasPrefix(at.address, "ssh://") {
		return nil, nil, fmt.Errorf("cannot reach %s: racelab does not speak ssh; forward the engine's socket with "+
			"`ssh -NL /tmp/engine.sock:/var/run/docker.sock HOST` and set DOCKER_HOST=unix:///tmp/engine.sock", at.address)
	}
	options := []client.Opt{client.FromEnv, client.WithHost(at.address), client.WithAPIVersionNegotiation()}
	if dir := at.certificates; dir != "" {
		options = append(options, client.WithTLSClientConfig(filepath.Join(dir, "ca.pem"), filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")))
	}
	docker, err := client.NewClientWithOpts(options...)
	if err != nil {
		return nil, nil, unreachable(at.address, err)
	}
	return docker, settings, nil
}

type endpoint struct{ address, certificates string }

// chooseEndpoint follows the docker command: DOCKER_HOST, then the current context, then the usual sockets.
func chooseEndpoint(settings *configfile.ConfigFile) (endpoint, error) {
	if address := os.Getenv(client.EnvOverrideHost); address != "" {
		return endpoint{address: address}, nil
	}
	if name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), settings.CurrentContext, "default"); name != "default" {
		return contextEndpoint(filepath.Dir(settings.Filename), name)
	}
	home, _ := os.UserHomeDir()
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
	text, err := os.ReadFile(filepath.Join(configDir, "contexts", "meta", id, "meta.json"))
	if err := cmp.Or(err, json.Unmarshal(text, &meta)); err != nil {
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
