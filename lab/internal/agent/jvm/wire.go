package jvm

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
)

// A command of the Java Debug Wire Protocol is known by its set and its number.
type command [2]byte

var (
	dispose      = command{1, 6}
	idSizes      = command{1, 7}
	resumeAll    = command{1, 9}
	classPaths   = command{1, 13}
	listMethods  = command{2, 5}
	sourceFile   = command{2, 7}
	lineTable    = command{6, 1}
	resumeThread = command{11, 3}
	setRequest   = command{15, 1}
	clearRequest = command{15, 2}
)

// The kinds of event, what an event suspends, and what narrows a request.
const (
	breakpoint, classPrepare, vmStart, vmDeath byte = 2, 8, 90, 99
	suspendNone, suspendThread, suspendAll     byte = 0, 1, 2
	classMatch, classExclude, locationOnly     byte = 5, 6, 7
)

// idSize is that of every id in the JVMs that can be held.
const idSize = 8

// A packet is read from its start. One that is too short, as after an error, gives zeros.
type packet []byte

func (p *packet) take(size int) []byte {
	if size < 0 || size > len(*p) {
		*p = nil
		return make([]byte, idSize)
	}
	taken := (*p)[:size]
	*p = (*p)[size:]
	return taken
}

func (p *packet) byte() byte   { return p.take(1)[0] }
func (p *packet) int() int     { return int(int32(binary.BigEndian.Uint32(p.take(4)))) }
func (p *packet) id() uint64   { return binary.BigEndian.Uint64(p.take(idSize)) }
func (p *packet) text() string { return string(p.take(p.int())) }

func (p packet) bytes(values ...byte) packet { return append(p, values...) }
func (p packet) count(n int) packet          { return binary.BigEndian.AppendUint32(p, uint32(n)) }
func (p packet) string(s string) packet      { return append(p.count(len(s)), s...) }

func (p packet) ids(ids ...uint64) packet {
	for _, id := range ids {
		p = binary.BigEndian.AppendUint64(p, id)
	}
	return p
}

// A link is the connection to one JVM.
type link struct {
	net.Conn
	mu      sync.Mutex
	sent    uint32
	waiting map[uint32]chan packet // nil once the link has closed
}

const (
	handshake  = "JDWP-Handshake"
	headerSize = 11
	isReply    = 0x80
)

// send does not wait. The reply is empty after an error.
func (l *link) send(c command, data packet) <-chan packet {
	reply := make(chan packet, 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == nil {
		close(reply)
		return reply
	}
	l.sent++
	l.waiting[l.sent] = reply
	_, _ = l.Write(append(packet{}.count(headerSize+len(data)).count(int(l.sent)).bytes(0, c[0], c[1]), data...)) // listen sees a closed link
	return reply
}

// listen hands on the replies, and gives the events to a function that must not wait for one.
func (l *link) listen(events func(packet)) error {
	const longest = 64 << 20
	defer l.hangUp()
	in, header := bufio.NewReader(l), make(packet, len(handshake))
	if _, err := l.Write([]byte(handshake)); err != nil {
		return err
	}
	if _, err := io.ReadFull(in, header); err != nil || string(header) != handshake {
		return errors.Join(err, errors.New("no JVM has connected"))
	}
	for {
		head := header[:headerSize]
		if _, err := io.ReadFull(in, head); err != nil {
			return err
		}
		size, id, flags := head.int(), uint32(head.int()), head.byte()
		data := make(packet, min(max(size-headerSize, 0), longest))
		if _, err := io.ReadFull(in, data); err != nil {
			return err
		}
		if flags&isReply == 0 {
			events(data)
			continue
		}
		l.mu.Lock()
		if reply := l.waiting[id]; reply != nil {
			reply <- data
			delete(l.waiting, id)
		}
		l.mu.Unlock()
	}
}

func (l *link) hangUp() {
	_ = l.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, reply := range l.waiting {
		close(reply)
	}
	l.waiting = nil
}
