package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
)

// makeBase takes Debian's slim image where the engine has it or can pull it, and otherwise bootstraps one.
func (b *Builder) makeBase(ctx context.Context, debian, name string) error {
	_, found, err := b.engine.Inspect(ctx, debian)
	if err != nil {
		return err
	}
	var pullErr error
	if !found {
		b.note("pulling " + debian)
		pullErr = b.engine.Pull(ctx, debian)
	}
	if pullErr == nil {
		return b.engine.Tag(ctx, debian, name)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	b.note(fmt.Sprintf("no registry gave it (%v); bootstrapping a Debian base through this host's apt (once)", pullErr))
	if err := b.bootstrap(ctx, name); err != nil {
		return noBase(pullErr, err)
	}
	return nil
}

func noBase(pullErr, bootstrapErr error) error {
	return fmt.Errorf("there is no base image, and no way to get one.\n  pulling %s: %w\n  bootstrapping through apt: %w\n"+
		"Use an image that the engine has with --image, or run `racelab images save FILE` on another machine "+
		"and `racelab images load FILE` on this one", debianBase, pullErr, bootstrapErr)
}

// debianKeyring is the file by which bootstrap.sh checks the archive's signature.
const debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

// BaseRoute says where the lab's base would come from, and fetches nothing.
func (b *Builder) BaseRoute(ctx context.Context) (string, error) {
	for _, name := range []string{labBase().name, debianBase} {
		if _, found, err := b.engine.Inspect(ctx, name); found || err != nil {
			return "the engine has " + name, err
		}
	}
	pullErr := b.engine.CanPull(ctx, debianBase)
	if pullErr == nil {
		return debianBase + " will be pulled", nil
	}
	if errors.Is(pullErr, engine.ErrCannotAsk) {
		return "the first run will try to pull " + debianBase + "; this engine cannot check that beforehand", nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return "", noBase(pullErr, err)
	}
	if _, err := os.Stat(debianKeyring); err != nil {
		return "", noBase(pullErr, err)
	}
	return fmt.Sprintf("no registry gives it (%v); a bootstrap through this host's apt will be tried", pullErr), nil
}

func (b *Builder) bootstrap(ctx context.Context, name string) error {
	// Under a fixed name, what a killed racelab left goes now. Its script may still be writing to it.
	path := filepath.Join(b.cacheDir, "rootfs.tar")
	os.Remove(path)
	rootfs, err := os.Create(path)
	if err != nil {
		return err
	}
	defer os.Remove(path)
	defer rootfs.Close()

	var complaints strings.Builder
	script := exec.CommandContext(ctx, "/bin/sh", "-c", string(embedded("bootstrap.sh")), "bootstrap.sh", b.engine.Host().Arch)
	script.Stdout, script.Stderr = rootfs, &complaints
	// An interrupt must reach apt too, and let the script remove its directory.
	script.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	script.Cancel = func() error { return syscall.Kill(-script.Process.Pid, syscall.SIGTERM) }
	script.WaitDelay = 5 * time.Second
	if err := script.Run(); err != nil {
		if said := strings.TrimSpace(complaints.String()); said != "" {
			return errors.New(said)
		}
		return err
	}
	return b.engine.Build(ctx, engine.Build{
		Name:      name,
		Files:     map[string][]byte{"Dockerfile": embedded("bootstrap.Dockerfile")},
		HostFiles: map[string]string{"rootfs.tar": path},
	})
}
