package engine

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

// Job is one command in a container of its own.
type Job struct {
	Image     string
	Args, Env []string
	Dir       string
	In        map[string]string // a directory in the container, to a tar archive on this host
	Out       string            // a directory in the container, made for the command
	To        io.Writer         // gets a tar archive of Out's contents
	Stdout    io.Writer         // may be nil
	Network   bool
}

// ExitError is a command that ran and failed, as opposed to a fault of the engine.
type ExitError struct {
	Code   int
	Output string // its last lines
}

func (e *ExitError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("exit %d\n%s", e.Code, e.Output))
}

// Once runs a job to its end, as root. A command that fails gives an *ExitError.
func (e *Engine) Once(ctx context.Context, job Job) (err error) {
	if job.Network {
		job.Env = e.withProxies(job.Env)
	}
	b, err := e.create(ctx, boxSpec{image: job.Image, args: job.Args, env: job.Env, dir: job.Dir, user: "0", network: job.Network})
	if err != nil {
		return fmt.Errorf("start a container from %s: %w", job.Image, err)
	}
	defer func() { err = errors.Join(err, b.remove()) }()

	if len(job.In) > 0 || job.Out != "" {
		if err := b.copyIn(ctx, job.writeFiles); err != nil {
			return err
		}
	}
	if err := b.runToEnd(ctx, cmp.Or(job.Stdout, io.Discard)); err != nil || job.Out == "" {
		return err
	}
	return b.copyOut(ctx, job.Out, job.To)
}

func (job Job) writeFiles(w io.Writer) error {
	archive := tar.NewWriter(w)
	if job.Out != "" {
		if err := addOpenDir(archive, job.Out, user{}); err != nil {
			return err
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(job.In)) {
		if err := addTree(archive, dir, job.In[dir], user{}); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (b *box) runToEnd(ctx context.Context, stdout io.Writer) error {
	stream, err := b.attach(ctx, false)
	if err != nil {
		return err
	}
	defer stream.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	awaitExit := b.awaitExit(ctx)
	if err := b.handle.Start(ctx); err != nil {
		return err
	}
	output, err := drain(ctx, stream, stdout)
	if err != nil {
		return err
	}
	ended, known := awaitExit(patience)
	switch {
	case !known || ended.err != nil:
		return cmp.Or(ctx.Err(), errCut)
	case ended.code != 0:
		return &ExitError{Code: int(ended.code), Output: output}
	}
	return nil
}

// drain reads a command's output to its end, and gives its last lines.
func drain(ctx context.Context, stream types.HijackedResponse, stdout io.Writer) (string, error) {
	defer context.AfterFunc(ctx, stream.Close)()
	var output tail
	if _, err := stdcopy.StdCopy(io.MultiWriter(stdout, &output), &output, stream.Reader); err != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	return output.lastLines(), nil
}

var errCut = errors.New("the connection to the engine was cut")

func (b *box) copyOut(ctx context.Context, dir string, to io.Writer) error {
	from, _, err := b.engine.docker.CopyFromContainer(ctx, b.id, dir)
	if err != nil {
		return fmt.Errorf("copy %s out of the container: %w", dir, err)
	}
	defer from.Close()
	archive := tar.NewWriter(to)
	err = copyEntries(archive, tar.NewReader(from), user{}, func(name string) string {
		_, inside, _ := strings.Cut(relative(name), "/")
		return inside
	})
	if err != nil {
		return fmt.Errorf("copy %s out of the container: %w", dir, err)
	}
	return archive.Close()
}

// Bake is a shell command whose effects are kept as a new image.
type Bake struct {
	Image   string
	Name    string // of the new image
	Command string
	Env     []string // reaches the command, and neither the image's configuration nor its history
	Dir     string
	Files   string // a tar archive on this host, unpacked into Dir; may be ""
}

// bakedLabel names the directory that Bake filled, which Start must leave as it is.
const bakedLabel = "racelab.baked"

const shell = "/bin/sh"

// Bake runs a command as the image's user, with network. A command that fails gives an *ExitError.
func (e *Engine) Bake(ctx context.Context, bake Bake) (err error) {
	// The first process only waits for its stdin to close. The command is an exec, whose environment is not committed.
	b, err := e.create(ctx, boxSpec{image: bake.Image, args: []string{shell}, stdin: true, network: true})
	if err != nil {
		return fmt.Errorf("start a container from %s: %w", bake.Image, err)
	}
	defer func() { err = errors.Join(err, b.remove()) }()
	for _, volume := range b.image.Volumes {
		if strings.HasPrefix(relative(volume)+"/", relative(bake.Dir)+"/") {
			return fmt.Errorf("the image makes %s a volume, where a setup command's work would be lost; use an image that does not", volume)
		}
	}
	stream, err := b.attach(ctx, true)
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := b.handle.Start(ctx); err != nil {
		return fmt.Errorf("a setup command needs %s in the image: %w", shell, err)
	}

	owner, err := b.user(ctx)
	if err != nil {
		return err
	}
	err = b.copyIn(ctx, func(w io.Writer) error {
		archive := tar.NewWriter(w)
		return cmp.Or(addTree(archive, bake.Dir, bake.Files, owner), archive.Close())
	})
	if err != nil {
		return err
	}
	err = b.exec(ctx, container.ExecOptions{Cmd: []string{shell, "-c", bake.Command}, Env: e.withProxies(bake.Env), WorkingDir: bake.Dir}, io.Discard)
	if err != nil {
		return err
	}
	// A label cannot be dropped, only emptied. Containers that others start from the image are not racelab's.
	labels := map[string]string{bakedLabel: bake.Dir, ownerLabel: "", processLabel: ""}
	_, err = e.docker.ContainerCommit(ctx, b.id, container.CommitOptions{Reference: bake.Name, Pause: true, Config: &container.Config{Labels: labels}})
	if err != nil {
		return fmt.Errorf("commit %s: %w", bake.Name, err)
	}
	return nil
}

// user asks the running container, since only the image can resolve a user's name.
func (b *box) user(ctx context.Context) (u user, err error) {
	if b.image.User == "" {
		return u, nil
	}
	const script = `while read -r key id rest; do case $key in [UG]id:) echo $id; esac; done </proc/self/status`
	var ids strings.Builder
	if err = b.exec(ctx, container.ExecOptions{Cmd: []string{shell, "-c", script}}, &ids); err == nil {
		_, err = fmt.Sscan(ids.String(), &u.uid, &u.gid)
	}
	if err != nil {
		return u, fmt.Errorf("look up the image's user %s: %s", b.image.User, err.Error())
	}
	return u, nil
}

func (b *box) exec(ctx context.Context, options container.ExecOptions, stdout io.Writer) error {
	docker := b.engine.docker
	options.AttachStdout, options.AttachStderr = true, true
	created, err := docker.ContainerExecCreate(ctx, b.id, options)
	if err != nil {
		return err
	}
	stream, err := docker.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	if err != nil {
		return err
	}
	defer stream.Close()
	output, err := drain(ctx, stream, stdout)
	if err != nil {
		return err
	}
	// The stream can end a moment before the engine books the exit, or long before if the command closes it.
	for {
		state, err := docker.ContainerExecInspect(ctx, created.ID)
		switch {
		case err != nil:
			return err
		case state.Running:
			pause(ctx)
		case state.ExitCode != 0:
			return &ExitError{Code: state.ExitCode, Output: output}
		default:
			return nil
		}
	}
}
