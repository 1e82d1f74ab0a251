package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/client"

	"github.com/racelab/racelab/lab/internal/bounded"
)

// connection leads to one engine.
type connection struct {
	docker   *client.Client
	settings *configfile.ConfigFile // the docker command's
	address  string
}

// dial makes a client for the chosen engine, and reads the docker command's settings.
func dial() (*connection, error) {
	home, _ := os.UserHomeDir()
	settings, err := config.Load(cmp.Or(os.Getenv(config.EnvOverrideConfigDir), filepath.Join(home, ".docker")))
	if err != nil && !errors.Is(err, fs.ErrPermission) && os.Getenv(client.EnvOverrideHost) == "" {
		return nil, err
	}
	at, err := chooseEndpoint(settings)
	if err != nil {
		return nil, err
	}
	// This is nil but for ssh://, where the user's ssh runs `docker system dial-stdio` on the far machine.
	tunnel, err := connhelper.GetConnectionHelper(at.address)
	if err != nil {
		return nil, unreachable(at.address, err)
	}
	options := []client.Opt{client.WithVersionFromEnv(), client.WithAPIVersionNegotiation()}
	if tunnel != nil {
		options = append(options, client.WithHost(tunnel.Host), client.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: tunnel.Dialer}}))
	} else {
		options = append(options, client.WithTLSClientConfigFromEnv(), client.WithHost(at.address))
	}
	if dir := at.certificates; dir != "" {
		options = append(options, client.WithTLSClientConfig(filepath.Join(dir, "ca.pem"), filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")))
	}
	docker, err := client.NewClientWithOpts(options...)
	if err != nil {
		return nil, unreachable(at.address, err)
	}
	return &connection{docker, settings, at.address}, nil
}

type endpoint struct{ address, certificates string }

// chooseEndpoint follows the docker command: DOCKER_HOST, then the current context, then the usual sockets, Podman's last.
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
		sockets = append(sockets, filepath.Join(dir, "docker.sock"), filepath.Join(dir, "podman", "podman.sock"))
	}
	for _, socket := range append(sockets, "/run/podman/podman.sock") {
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
	text, err := bounded.ReadFile(filepath.Join(configDir, "contexts", "meta", id, "meta.json"), bounded.Settings)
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

// proxies are the variables that the docker command would give a build, from its `proxies` setting.
func (c *connection) proxies() map[string]*string { return c.settings.ParseProxyConfig(c.address, nil) }

// withProxies adds those that env does not set.
func (c *connection) withProxies(env []string) []string {
	var all []string
	for key, value := range c.proxies() {
		if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, key+"=") }) {
			all = append(all, key+"="+*value)
		}
	}
	return append(all, env...)
}
