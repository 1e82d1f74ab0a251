package engine

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var apiVersion = regexp.MustCompile(`^/v[\d.]+`)

// imitate connects to a server that gives fixed answers, by path, and 404 as Podman does for the rest.
// An answer that is a message is an error. It keeps the last request to each path, and that request's body.
func imitate(t *testing.T, config string, answers map[string]string) (*Engine, func(path string) (*http.Request, string)) {
	t.Helper()
	type asked struct {
		request *http.Request
		body    string
	}
	var requests sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := apiVersion.ReplaceAllString(r.URL.Path, "")
		body, _ := io.ReadAll(r.Body)
		requests.Store(path, asked{r, string(body)})
		w.Header().Set("Api-Version", "1.41")
		answer, known := answers[path]
		if !known && path == "/info" {
			answer, known = `{"OSType": "linux", "ServerVersion": "5.4.2"}`, true
		}
		if !known && path != "/_ping" {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusNotFound)
			answer = `{"message": "Path ` + r.URL.Path + ` is not supported"}`
		} else if strings.HasPrefix(answer, `{"message"`) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600))
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	e, err := Connect(t.Context())
	require.NoError(t, err)
	return e, func(path string) (*http.Request, string) {
		last, found := requests.Load(path)
		require.True(t, found, path)
		return last.(asked).request, last.(asked).body
	}
}

func TestPodmanIsCalledPodmanAndItsMissingRequestIsNoAnswerOfARegistry(t *testing.T) {
	e, _ := imitate(t, "{}", map[string]string{"/version": `{"Components": [{"Name": "Podman Engine"}, {"Name": "Conmon"}]}`})
	assert.Contains(t, e.Describe(t.Context()), "Podman 5.4.2 at tcp://")
	require.ErrorIs(t, e.CanPull(t.Context(), "debian"), ErrCannotAsk)
}

func TestOnlyAnEnginesOwn404MeansThatItCannotAsk(t *testing.T) {
	assert.Regexp(t, lacksRequest, "Error response from daemon: Not Found")
	assert.NotRegexp(t, lacksRequest, "Error response from daemon: manifest unknown: manifest unknown")
}

func TestPodmanNamesAllLoadedImagesOnOneLine(t *testing.T) {
	e, _ := imitate(t, "{}", map[string]string{"/images/load": `{"stream": "Loaded image: localhost/a:1,localhost/b:2"}`})
	names, err := e.Load(t.Context(), strings.NewReader(""))
	require.NoError(t, err)
	assert.Equal(t, []string{"localhost/a:1", "localhost/b:2"}, names)
}

func TestALimitThatPodmanRefusesOnAttachIsKnownByItsReason(t *testing.T) {
	agent := filepath.Join(t.TempDir(), "agent")
	require.NoError(t, os.WriteFile(agent, nil, 0o600))
	for controller, want := range map[string]error{"cpuset": ErrNoCPUSet, "cpu": ErrNoQuota} {
		const box = "/containers/0123456789abcdef"
		refusal := `{"message": "crun: controller ` + "`" + controller + "`" + ` is not available"}`
		e, _ := imitate(t, "{}", map[string]string{
			"/images/mine/json": `{"Config": {}}`, "/containers/create": `{"Id": "0123456789abcdef"}`,
			box: "", box + "/archive": "", box + "/attach": refusal, box + "/start": refusal,
		})
		_, err := e.Start(t.Context(), Spec{Image: "mine", Agent: agent, CPUs: 0.5, CPUSet: []int{0}})
		require.ErrorIs(t, err, want)
	}
}

func TestOnlyAnEngineThatItBreaksGoesWithoutNoNewPrivileges(t *testing.T) {
	confined := []string{"no-new-privileges"}
	for _, c := range []struct {
		product, info string
		want          []string
	}{
		{"Engine", `"SecurityOptions": ["name=apparmor"]`, confined},
		{"Engine", `"DockerRootDir": "/var/snap/docker/common/var-lib-docker"`, nil},
		{"Podman Engine", `"SecurityOptions": ["name=selinux"]`, confined},
		{"Podman Engine", `"SecurityOptions": ["name=apparmor", "name=rootless"]`, confined},
		{"Podman Engine", `"SecurityOptions": ["name=apparmor"]`, nil},
	} {
		e, last := imitate(t, "{}", map[string]string{
			"/info": `{"OSType": "linux", ` + c.info + `}`, "/version": `{"Components": [{"Name": "` + c.product + `"}]}`,
			"/images/mine/json": `{"Config": {}}`, "/containers/create": `{"Id": "0123456789abcdef"}`,
		})
		_, err := e.create(t.Context(), boxSpec{image: "mine"})
		require.NoError(t, err)
		var created struct{ HostConfig container.HostConfig }
		_, body := last("/containers/create")
		require.NoError(t, json.Unmarshal([]byte(body), &created))
		assert.Equal(t, c.want, created.HostConfig.SecurityOpt, "%s with %s", c.product, c.info)
	}
}

func TestTheProxiesSettingReachesBuildsAndSetups(t *testing.T) {
	e, last := imitate(t, `{"proxies": {"default": {"httpProxy": "http://127.0.0.1:3128"}}}`, map[string]string{"/build": ""})
	require.NoError(t, e.Build(t.Context(), Build{Name: "mine", Args: map[string]string{"BASE": "b"}}))
	request, _ := last("/build")
	assert.JSONEq(t, `{"BASE": "b", "HTTP_PROXY": "http://127.0.0.1:3128", "http_proxy": "http://127.0.0.1:3128"}`, request.FormValue("buildargs"))
	assert.Equal(t, []string{"HTTP_PROXY=http://127.0.0.1:3128", "http_proxy=mine"}, e.withProxies([]string{"http_proxy=mine"}))
}

func TestABrokenCredentialHelperCostsOnlyItsOwnRegistrysLogin(t *testing.T) {
	config := `{"credHelpers": {"broken.test": "no-such-helper"}, "auths": {"good.test": {"auth": "bWU6c2VjcmV0"}}}`
	e, last := imitate(t, config, map[string]string{"/images/create": ""})
	require.NoError(t, e.Pull(t.Context(), "good.test/app"))
	request, _ := last("/images/create")
	login, err := base64.URLEncoding.DecodeString(request.Header.Get("X-Registry-Auth"))
	require.NoError(t, err)
	assert.Contains(t, string(login), `"username":"me","password":"secret"`)
	require.NoError(t, e.Pull(t.Context(), "broken.test/app"), "a public image needs no login")
}

func TestAnEngineIsReachedThroughSSH(t *testing.T) {
	direct := connect(t)
	// This stands for ssh and for `docker system dial-stdio` at its far end.
	self, err := os.Executable()
	require.NoError(t, err)
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho \"$@\" >%s/args\nDOCKER_HOST=%s exec %s dial-stdio\n", dir, direct.address, self)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ssh"), []byte(script), 0o755))
	t.Setenv("PATH", dir)
	t.Setenv("DOCKER_HOST", "ssh://me@127.0.0.1")

	far, err := Connect(t.Context())
	require.NoError(t, err)
	defer far.Close()
	agent := start(t, far, Spec{})
	fmt.Fprintln(agent, "fail over ssh")
	assert.Contains(t, agent.awaitEnd(), "over ssh")
	require.NoError(t, agent.Close())
	args, err := os.ReadFile(filepath.Join(dir, "args"))
	require.NoError(t, err)
	assert.Contains(t, strings.TrimSpace(string(args)), "127.0.0.1 docker system dial-stdio")
}

func dialStdio() {
	near, err := dial()
	if err != nil {
		return
	}
	conn, err := near.docker.Dialer()(context.Background())
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		conn.Close()
	}()
	_, _ = io.Copy(os.Stdout, conn)
}
