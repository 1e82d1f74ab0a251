package e2e_test

import (
	"cmp"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// cutter is a proxy on loopback to the engine, whose connections a test can break.
type cutter struct {
	listener net.Listener
	mu       sync.Mutex
	open     []net.Conn
}

func newCutter(t *testing.T) *cutter {
	t.Helper()
	network, address, _ := strings.Cut(cmp.Or(os.Getenv("DOCKER_HOST"), "unix:///var/run/docker.sock"), "://")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	c := &cutter{listener: listener}
	t.Cleanup(c.vanish)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial(network, address)
			if err != nil {
				client.Close()
				continue
			}
			c.mu.Lock()
			c.open = append(c.open, client, server)
			c.mu.Unlock()
			go forward(server, client)
			go forward(client, server)
		}
	}()
	return c
}

// forward passes on a half-close too, which is how a container learns that its stdin has ended.
func forward(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

func (c *cutter) env() string { return "DOCKER_HOST=tcp://" + c.listener.Addr().String() }

// cut breaks the connections that are open.
func (c *cutter) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		conn.Close()
	}
	c.open = nil
}

// vanish also refuses new ones.
func (c *cutter) vanish() {
	c.listener.Close()
	c.cut()
}
