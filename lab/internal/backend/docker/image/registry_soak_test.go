//go:build soak

package image

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// passwords lets in the user tester, with the password secret.
const passwords = "tester:$2b$04$QdLStnBuvVXj9.9SzZ1AAuY1z5jyodD7gyozexYSRikrxWpAvqdhG\n"

func succeeds(t *testing.T, dir, stdin string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	command.Dir, command.Stdin = dir, strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// registryProgram unpacks Debian's package where the host lacks it, since installing it would start a service.
func registryProgram(t *testing.T) string {
	t.Helper()
	if path, err := exec.LookPath("docker-registry"); err == nil {
		return path
	}
	dir := t.TempDir()
	succeeds(t, dir, "", "sh", "-c", "apt-get download docker-registry && dpkg-deb -x ./*.deb .")
	return filepath.Join(dir, "usr", "bin", "docker-registry")
}

// serveRegistry gives the address of a registry on loopback, where an engine needs no TLS.
func serveRegistry(t *testing.T, program, storage string, needsLogin bool) string {
	t.Helper()
	dir := t.TempDir()
	settings := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: '127.0.0.1:0'}\n", storage)
	if needsLogin {
		settings += "auth: {htpasswd: {realm: test, path: passwords}}\n"
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "passwords"), []byte(passwords), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "settings.yml"), []byte(settings), 0o600))
	server := exec.CommandContext(t.Context(), program, "serve", "settings.yml")
	server.Dir = dir
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	listening := regexp.MustCompile(`listening on ([\d.:]+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return match[1]
		}
	}
	t.Fatal("the registry ended before it listened")
	return ""
}

// withSettings gives a lab whose user has these settings of the docker command, and these credential helpers.
// Its PATH has no apt, so that a base which cannot be pulled is an error at once.
func withSettings(t *testing.T, settings string, helpers map[string]string) (l lab, notes *[]string) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(settings), 0o600))
	for name, script := range helpers {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "docker-credential-"+name), []byte("#!/bin/sh\n"+script), 0o700))
	}
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir)
	l, notes = realLab(t), new([]string)
	l.note = func(note string) { *notes = append(*notes, note) }
	return l, notes
}

func TestTheBaseComesFromARegistry(t *testing.T) {
	publisher, program, storage := realLab(t), registryProgram(t), t.TempDir()
	t.Setenv("DOCKER_HOST", publisher.engine.Address())
	open, closed := serveRegistry(t, program, storage, false), serveRegistry(t, program, storage, true)

	// The mark is a layer that the engine lacks again after each case, and so must really fetch.
	mark := strings.ToLower(rand.Text())
	path := "/debian:" + mark
	require.NoError(t, publisher.engine.Build(t.Context(), buildOf(open+path, "FROM "+ensure(t, publisher.Builder, Spec{}).Name+"\nRUN echo "+mark+" >/mark")))
	succeeds(t, "", "", "docker", "push", open+path)
	require.NoError(t, publisher.engine.Untag(t.Context(), open+path))

	loggedIn := t.TempDir()
	succeeds(t, "", "secret", "docker", "--config", loggedIn, "login", "--username", "tester", "--password-stdin", closed)
	login, err := os.ReadFile(filepath.Join(loggedIn, "config.json"))
	require.NoError(t, err)
	helpers := map[string]string{
		"good":   `echo '{"Username": "tester", "Secret": "secret"}'`,
		"stale":  `echo '{"Username": "tester", "Secret": "old"}'`,
		"locked": "echo the keyring is locked; exit 1",
	}

	for name, c := range map[string]struct{ image, settings, refusal string }{
		"no login is needed":               {open + path, "{}", ""},
		"a broken helper is not needed":    {open + path, `{"credsStore": "locked"}`, ""},
		"a missing helper is not needed":   {open + path, `{"credsStore": "desktop"}`, ""},
		"docker login":                     {closed + path, string(login), ""},
		"a helper":                         {closed + path, `{"credsStore": "good"}`, ""},
		"another registry's broken helper": {closed + path, `{"credsStore": "good", "credHelpers": {"127.0.0.1:1": "locked"}}`, ""},
		"no login":                         {closed + path, "{}", "`docker login " + closed + "`"},
		"a stale login":                    {closed + path, `{"credsStore": "stale"}`, "`docker login " + closed + "`"},
		"a broken helper":                  {closed + path, `{"credsStore": "locked"}`, "the keyring is locked"},
		"no such tag":                      {open + "/debian:none", "{}", "manifest unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			l, notes := withSettings(t, c.settings, helpers)
			base := "racelab-test:" + strings.ToLower(rand.Text())
			asked, made := l.engine.CanPull(t.Context(), c.image), l.makeBase(t.Context(), c.image, base)
			if c.refusal != "" {
				require.ErrorContains(t, asked, c.refusal)
				require.ErrorContains(t, made, c.refusal)
				assert.Contains(t, strings.Join(*notes, "\n"), c.refusal, "a bootstrap takes minutes, so its cause comes first")
				_, err := l.Ensure(t.Context(), Spec{Base: c.image})
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, made)
			l.temporary(c.image)
			require.NoError(t, asked)
			assert.Equal(t, mark+"\n", l.output(l.temporary(base), "cat", "/mark"))
			assert.Equal(t, []string{"pulling " + c.image}, *notes)
		})
	}

	t.Run("a user's image", func(t *testing.T) {
		l, _ := withSettings(t, string(login), nil)
		built := ensure(t, l.Builder, Spec{Base: closed + path})
		l.temporary(closed + path)
		assert.Equal(t, mark+"\n", l.output(built.ID, "cat", "/mark"))
	})
}

func TestASilentRegistryIsGivenUp(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	l, name := realLab(t), silent.Addr().String()+"/debian"
	asked := make(chan error)
	go func() { asked <- l.engine.CanPull(t.Context(), name) }()
	require.ErrorContains(t, l.engine.Pull(t.Context(), name), "no registry answered")
	require.ErrorContains(t, <-asked, "no registry answered")
}
