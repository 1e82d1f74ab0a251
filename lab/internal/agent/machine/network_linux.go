package machine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
)

const (
	deviceIndex = 100 // above those of the tunnels that some kernels put in every namespace
	prefixBits  = 24
)

var (
	address = [4]byte{10, 213, 0, 2}
	gateway = [4]byte{10, 213, 0, 1} // nothing has this address
)

// Connect gives a container that has only loopback an eth0 with a default route, and a name for its address.
// The other end of eth0 is in the container too, so no packet can leave, whatever the engine's firewall does.
func Connect() error {
	own, deviceErr := address, addDevice()
	if deviceErr != nil {
		own = [4]byte{127, 0, 1, 1}
	}
	return errors.Join(deviceErr, addHostName(own), serveNames())
}

func addDevice() error {
	socket, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_RAW|syscall.SOCK_CLOEXEC, syscall.NETLINK_ROUTE)
	if err != nil {
		return os.NewSyscallError("open netlink", err)
	}
	defer syscall.Close(socket)
	kernel := netlink(socket)
	devices, err := kernel.createDevices()
	if err != nil {
		return fmt.Errorf("create eth0: %w", err)
	}
	for _, index := range devices {
		// An IPv6 link-local address cannot be bound for its first second, which would fail only the first trials.
		const familySettings, addressMode, none = 26, 8, 1
		_ = kernel.ask(syscall.RTM_SETLINK, 0, link(index, 0), // a kernel may have no IPv6
			attribute(familySettings, attribute(syscall.AF_INET6, attribute(addressMode, []byte{none}))))
		if err := kernel.ask(syscall.RTM_SETLINK, 0, link(index, syscall.IFF_UP)); err != nil {
			return fmt.Errorf("bring eth0 up: %w", err)
		}
	}
	broadcast := [4]byte{address[0], address[1], address[2], 255}
	err = kernel.ask(syscall.RTM_NEWADDR, create,
		encode(syscall.IfAddrmsg{Family: syscall.AF_INET, Prefixlen: prefixBits, Index: deviceIndex}),
		attribute(syscall.IFA_LOCAL, address[:]), attribute(syscall.IFA_BROADCAST, broadcast[:]))
	if err != nil {
		return fmt.Errorf("give eth0 an address: %w", err)
	}
	route := syscall.RtMsg{Family: syscall.AF_INET, Table: syscall.RT_TABLE_MAIN, Protocol: syscall.RTPROT_BOOT, Type: syscall.RTN_UNICAST}
	if err := kernel.ask(syscall.RTM_NEWROUTE, create, encode(route), attribute(syscall.RTA_GATEWAY, gateway[:])); err != nil {
		return fmt.Errorf("add a default route: %w", err)
	}
	return nil
}

// netlink is a socket for requests about devices and routes.
type netlink int

const create = syscall.NLM_F_CREATE | syscall.NLM_F_EXCL

// createDevices makes a veth pair or, on a kernel without those, a bridge with no ports. It gives their indexes.
func (n netlink) createDevices() ([]int32, error) {
	const infoKind, infoData, vethPeer = 1, 2, 1
	name := func(text string) []byte { return attribute(syscall.IFLA_IFNAME, []byte(text+"\x00")) }
	add := func(kind string, data ...[]byte) error {
		info := attribute(syscall.IFLA_LINKINFO, attribute(infoKind, []byte(kind)), slices.Concat(data...))
		return n.ask(syscall.RTM_NEWLINK, create, link(deviceIndex, 0), name("eth0"), info)
	}
	if add("veth", attribute(infoData, attribute(vethPeer, link(deviceIndex+1, 0), name("nowhere")))) == nil {
		return []int32{deviceIndex, deviceIndex + 1}, nil
	}
	return []int32{deviceIndex}, add("bridge")
}

// ask sends one request and reads its acknowledgement.
func (n netlink) ask(kind, flags uint16, parts ...[]byte) error {
	body := slices.Concat(parts...)
	header := syscall.NlMsghdr{Len: uint32(syscall.SizeofNlMsghdr + len(body)), Type: kind, Flags: flags | syscall.NLM_F_REQUEST | syscall.NLM_F_ACK}
	if _, err := syscall.Write(int(n), append(encode(header), body...)); err != nil {
		return err
	}
	answer := make([]byte, 4096)
	if _, err := syscall.Read(int(n), answer); err != nil {
		return err
	}
	if code := int32(binary.NativeEndian.Uint32(answer[syscall.SizeofNlMsghdr:])); code != 0 {
		return syscall.Errno(-code)
	}
	return nil
}

func link(index int32, flags uint32) []byte {
	return encode(syscall.IfInfomsg{Index: index, Flags: flags, Change: flags})
}

func attribute(kind uint16, parts ...[]byte) []byte {
	value := slices.Concat(parts...)
	header := encode(syscall.RtAttr{Len: uint16(syscall.SizeofRtAttr + len(value)), Type: kind})
	return slices.Concat(header, value, make([]byte, -len(value)&(syscall.RTA_ALIGNTO-1)))
}

func encode[T any](fixed T) []byte {
	encoded, _ := binary.Append(nil, binary.NativeEndian, fixed) // fails only for a type of no fixed size
	return encoded
}
