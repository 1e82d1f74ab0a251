package upkeep

import (
	"context"
	"crypto/rand"
	"debug/buildinfo"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/source/gobuild"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// BuildSelf builds the image of racelab from a program for Linux, or without one from the running program.
// It adds this machine's Go, if there is one.
func BuildSelf(ctx context.Context, connect Connect, program string) (err error) {
	if program == "" {
		if program, err = os.Executable(); err != nil {
			return err
		}
	}
	program = source.RealPath(program)
	built, err := buildinfo.ReadFile(program)
	if err != nil || path.Base(built.Path) != "racelab" {
		return fault.Inputf("%s is not a racelab program", program)
	}
	lab, err := connect()
	if err != nil {
		return err
	}
	settings := map[string]string{}
	for _, setting := range built.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["GOOS"] != "linux" || settings["GOARCH"] != lab.Arch {
		return fault.Inputf("%s is for %s/%s, and the engine runs linux/%s; name the program of a release archive for that, or one from "+
			"`GOOS=linux GOARCH=%[4]s go build ./lab/cmd/racelab`", program, settings["GOOS"], settings["GOARCH"], lab.Arch)
	}
	var tools *image.Archive
	if toolchain, err := gotest.FindToolchain(ctx, "local", lab.Arch, lab.CacheDir); err == nil {
		tools = &image.Archive{ID: toolchain.Version() + " " + lab.Arch, Make: toolchain.Pack}
	} else {
		lab.Note("the image gets no Go, and so cannot compile Go tests: " + err.Error())
	}
	pack := func(_ context.Context, scratch string) (string, error) { return packProgram(program, scratch) }
	return lab.Images.Self(ctx, image.Archive{ID: rand.Text(), Make: pack}, tools)
}

// packProgram takes along the agents that a release carries.
func packProgram(program, scratch string) (string, error) {
	file := filepath.Join(scratch, "racelab.tar")
	return file, source.WriteArchive(file, func(archive *source.Archive) error {
		err := archive.AddTree(gobuild.PrebuiltDir, filepath.Join(filepath.Dir(program), gobuild.PrebuiltDir), nil)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return archive.AddTree("racelab", program, nil)
	})
}
