package engine

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
)

// The fixture is an image of this process's own: no shell, a user who is not root, and all that racelab must override.
var (
	fixtureImage = "racelab-test:" + strings.ToLower(rand.Text())
	fixtureDir   string
	makeFixture  = sync.OnceValue(buildFixture)
)

const fixtureDockerfile = `FROM scratch
ADD root.tar /
USER 1234
VOLUME /data
EXPOSE 80
HEALTHCHECK CMD ["/standin", "hang"]
CMD ["fail the image's own command ran"]
`

func standin() string { return filepath.Join(fixtureDir, "standin") }

func buildFixture() (err error) {
	ctx := context.Background()
	e, err := Connect(ctx)
	if err != nil {
		return err
	}
	defer e.Close()
	if fixtureDir, err = os.MkdirTemp("", "racelab-test-"); err != nil {
		return err
	}
	compile := exec.Command("go", "build", "-ldflags=-s", "-o", standin(), "./testdata/standin")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+e.Host().Arch)
	if output, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	var root bytes.Buffer
	archive := tar.NewWriter(&root)
	if err := addFile(archive, "standin", standin(), 0o755); err != nil {
		return err
	}
	archive.Close()
	// ADD keeps the mode that a plain file of a build context would lose.
	return e.Build(ctx, Build{Name: fixtureImage, Files: map[string][]byte{
		"root.tar": root.Bytes(), "Dockerfile": []byte(fixtureDockerfile),
	}})
}

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == WatchdogCommand {
		_ = Watch(os.Args[2], os.Stdin)
		return
	}
	if len(os.Args) == 4 && os.Args[1] == "victim" {
		fmt.Println(victim(os.Args[2], os.Args[3]))
		return
	}
	if len(os.Args) == 2 && os.Args[1] == "dial-stdio" {
		dialStdio()
		return
	}
	m.Run()
	if fixtureDir != "" {
		os.RemoveAll(fixtureDir)
		if e, err := Connect(context.Background()); err == nil {
			_ = e.Untag(context.Background(), fixtureImage)
		}
	}
}

func connect(t *testing.T) *Engine {
	t.Helper()
	labtest.NeedDocker(t)
	require.NoError(t, makeFixture())
	e, err := Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { e.Close() })
	return e
}

type started struct {
	*Container
	t     *testing.T
	lines *bufio.Reader
}

func start(t *testing.T, e *Engine, s Spec) started {
	t.Helper()
	s.Image, s.Agent = fixtureImage, standin()
	c, err := e.Start(t.Context(), s)
	require.NoError(t, err)
	return started{c, t, bufio.NewReader(c)}
}

func (s started) ask(order string) string {
	s.t.Helper()
	fmt.Fprintln(s, order)
	answer, err := s.lines.ReadString('\n')
	require.NoError(s.t, err)
	return strings.TrimSpace(answer)
}

func (s started) awaitEnd() string {
	s.t.Helper()
	_, err := io.ReadAll(s.lines)
	require.ErrorIs(s.t, err, ErrEnded)
	return s.Why(s.t.Context())
}

func owned(t *testing.T, e *Engine, owner string) int {
	t.Helper()
	listed, err := labelled(t.Context(), e.docker, ownerLabel+"="+owner)
	require.NoError(t, err)
	return len(listed)
}
