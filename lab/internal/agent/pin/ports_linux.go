package pin

import (
	"slices"
	"strconv"
	"syscall"
)

// ports takes a port that the kernel chose for the test, and that the test has given up, just before the test
// binds it again or starts a program that may. Any other process could have done that.
type ports struct {
	found []foundPort
	own   map[int]bool // the sockets that take a port
}

type foundPort struct {
	caller
	address            syscall.Sockaddr
	port, family, kind int
}

func (p *process) hookPorts(hooks *Hooks) {
	if p.needs(Port) || p.first(Repeat) != nil {
		p.own = map[int]bool{}
		hooks.Binds = p.bind
		hooks.Starts = func() { p.use(func(foundPort) bool { return true }) }
	}
}

func (p *process) bind(fd, port int) (after func()) {
	p.mu.Lock()
	isOwn := p.own[fd]
	p.mu.Unlock()
	switch {
	case isOwn:
	case port != 0:
		p.use(func(f foundPort) bool { return f.port == port })
	default:
		return func() { p.remember(fd) }
	}
	return func() {}
}

func (p *process) remember(fd int) {
	const mostKept = 64
	c, found := p.callerOutside("net.(*ipStackCapabilities)")
	f := foundPort{caller: c}
	f.address, _ = syscall.Getsockname(fd)
	f.kind, _ = syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE)
	switch address := f.address.(type) {
	case *syscall.SockaddrInet4:
		f.port, f.family = address.Port, syscall.AF_INET
	case *syscall.SockaddrInet6:
		f.port, f.family = address.Port, syscall.AF_INET6
	}
	if found && f.port != 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.found = append(p.found[max(0, len(p.found)-mostKept):], f)
	}
}

// use is called before some of the ports that were found are used.
func (p *process) use(isUsed func(foundPort) bool) {
	user, _ := p.callerOutside()
	p.mu.Lock()
	found := slices.Clone(p.found)
	p.mu.Unlock()
	for _, f := range found {
		if !isUsed(f) {
			continue
		}
		fd, err := syscall.Socket(f.family, f.kind|syscall.SOCK_CLOEXEC, 0)
		if err != nil {
			return
		}
		p.mu.Lock()
		p.own[fd] = true
		p.mu.Unlock()
		isFree := syscall.Bind(fd, f.address) == nil
		p.mu.Lock()
		if delete(p.own, fd); !isFree || !p.keeps(f, user) {
			_ = syscall.Close(fd)
		}
		p.mu.Unlock()
	}
}

// keeps is true once for each rule, so that a test which tries another port passes.
func (p *process) keeps(f foundPort, user caller) bool {
	nth := p.count(counter{Port, noRule, f.Place})
	p.note(Event{Kind: Port, Place: f.Place, N: nth, Via: user.via, Value: strconv.Itoa(f.port), Bound: &user.Place})
	i := p.ruleAt(Port, f.Place)
	if i == noRule || p.count(counter{kind: Port, rule: i}) != max(p.Rules[i].Nth, 1) {
		return false
	}
	p.fire(i)
	return true
}
