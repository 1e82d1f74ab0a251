package main

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var (
	//go:embed disk.sh
	diskScript string
	//go:embed engine.sh
	engineScript string
)

// machine is how qemu emulates an architecture.
type machine struct {
	qemu    []string
	console string
}

var machines = map[string]machine{
	"amd64": {[]string{"qemu-system-x86_64", "-machine", "q35"}, "ttyS0"},
	"arm64": {[]string{"qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72"}, "ttyAMA0"},
}

// command runs in dir, and shows what it prints.
func command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	return cmd
}

// ensureDisk gives the directory with a guest's disk, kernel and initrd. Its name changes with the recipe.
func ensureDisk(ctx context.Context, arch, mirror string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "racelab-guests", fmt.Sprintf("%s-%.6x", arch, sha256.Sum256([]byte(diskScript))))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	log.Printf("building the guest in %s (once)", dir)
	unfinished := dir + ".unfinished"
	if err := errors.Join(os.RemoveAll(unfinished), os.MkdirAll(unfinished, 0o755)); err != nil {
		return "", err
	}
	if err := command(ctx, unfinished, "sh", "-c", diskScript, "disk.sh", arch, mirror).Run(); err != nil {
		return "", fmt.Errorf("build the guest: %w", err)
	}
	return dir, os.Rename(unfinished, dir)
}

// guest is a running machine. It has no network: ssh reaches it through a serial port.
type guest struct {
	dir  string // has its sockets
	qemu *exec.Cmd
}

// boot leaves the disk as it is, so every guest starts with no image and no container.
func boot(ctx context.Context, m machine, disk, dir string) (*guest, error) {
	console := filepath.Join(disk, "console.log")
	log.Printf("booting; the console is written to %s", console)
	g := &guest{dir: dir, qemu: command(ctx, dir, append(m.qemu,
		"-accel", "tcg", "-smp", "3", "-m", "3G", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", filepath.Join(disk, "kernel"), "-initrd", filepath.Join(disk, "initrd"),
		"-append", "root=/dev/vda rw panic=-1 quiet mitigations=off systemd.default_timeout_start_sec=600 systemd.default_device_timeout_sec=600 console="+m.console,
		"-drive", "if=virtio,format=raw,snapshot=on,file="+filepath.Join(disk, "disk"),
		"-serial", "file:"+console, "-device", "virtio-rng-pci", "-device", "virtio-serial-pci",
		"-chardev", "socket,id=ssh,path=serial,server=on,wait=off", "-device", "virtserialport,chardev=ssh,name=ssh",
	)...)}
	if err := g.qemu.Start(); err != nil {
		return nil, err
	}
	// This ssh goes into the background once it has logged in, carries all later ones, and ends with qemu.
	// The emulated port can keep a request back until more bytes follow, which the keep-alives supply.
	err := g.ssh(ctx, "-MNf", "-o", "ProxyCommand=socat - UNIX-CONNECT:serial,retry=30", "-o", "ConnectTimeout=900",
		"-o", "ServerAliveInterval=2", "-o", "ServerAliveCountMax=450",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=error").Run()
	if err == nil {
		// With a gap among the CPUs, their ids differ from their positions.
		err = g.ssh(ctx, "echo 0 >/sys/devices/system/cpu/cpu1/online").Run()
	}
	if err != nil {
		g.stop()
		return nil, fmt.Errorf("log in to the guest: %w", err)
	}
	return g, nil
}

func (g *guest) ssh(ctx context.Context, args ...string) *exec.Cmd {
	return command(ctx, g.dir, append([]string{"ssh", "-F", "none", "-o", "BatchMode=yes", "-S", "control", "root@guest"}, args...)...)
}

// start starts an engine, and gives its DOCKER_HOST on this machine.
func (g *guest) start(ctx context.Context, engine string) (string, error) {
	var socket strings.Builder
	script := g.ssh(ctx, "sh", "-s", engine)
	script.Stdin, script.Stdout = strings.NewReader(engineScript), &socket
	if err := script.Run(); err != nil {
		return "", fmt.Errorf("start the engine: %w", err)
	}
	local := filepath.Join(g.dir, engine)
	return "unix://" + local, g.ssh(ctx, "-O", "forward", "-L", local+":"+strings.TrimSpace(socket.String())).Run()
}

func (g *guest) stop() {
	_ = g.qemu.Process.Kill() // it may have ended already
	_ = g.qemu.Wait()
}
