// Command release builds racelab's release archives and their checksums. Run it from the repository's root:
//
//	go run ./lab/cmd/release -version v1.0.0
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/source/gobuild"
)

const (
	mainPackage     = "./lab/cmd/racelab"
	versionVariable = "github.com/racelab/racelab/lab/internal/cli.release"
)

func main() {
	version := flag.String("version", "devel", "the version that racelab reports")
	to := flag.String("to", "dist", "the directory for the archives")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "what to build for")
	flag.Parse()
	log.SetFlags(0)
	if err := release(context.Background(), *version, *to, strings.Split(*platforms, ",")); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(ctx context.Context, version, to string, platforms []string) error {
	work, err := os.MkdirTemp("", "racelab-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	common := filepath.Join(work, "common")
	if err := errors.Join(
		os.MkdirAll(to, 0o755),
		addPrebuilt(ctx, filepath.Join(common, gobuild.PrebuiltDir), filepath.Join(work, "cache")),
		addCompletions(ctx, filepath.Join(common, "completions")),
		os.CopyFS(filepath.Join(common, "docs"), os.DirFS("docs")),
	); err != nil {
		return err
	}
	for _, name := range []string{"README.md", "CHANGELOG.md", "docker-compose.yml", "images/tmux.pins"} { // the manual links to them
		if err := copyFile(name, filepath.Join(common, name), 0o644); err != nil {
			return err
		}
	}

	var checksums strings.Builder
	for _, platform := range platforms {
		system, arch, _ := strings.Cut(platform, "/")
		name := fmt.Sprintf("racelab_%s_%s_%s", version, system, arch)
		root := filepath.Join(work, platform)
		if err := os.CopyFS(filepath.Join(root, name), os.DirFS(common)); err != nil {
			return err
		}
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags", "-s -w -X "+versionVariable+"="+version, "-o", filepath.Join(root, name, "racelab"), mainPackage)
		build.Env, build.Stderr = append(build.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
		if err := build.Run(); err != nil {
			return fmt.Errorf("build for %s: %w", platform, err)
		}
		archive := filepath.Join(to, name+".tar.gz")
		sum, err := writeArchive(archive, root)
		if err != nil {
			return err
		}
		fmt.Fprintf(&checksums, "%x  %s\n", sum, filepath.Base(archive))
		log.Print(archive)
	}
	return os.WriteFile(filepath.Join(to, "SHA256SUMS"), []byte(checksums.String()), 0o644)
}

// addPrebuilt builds whatever runs in a container, for both architectures: an engine need not have its client's.
func addPrebuilt(ctx context.Context, dir, cache string) error {
	var sources []string
	for _, name := range scenario.Builtins() {
		builtin, err := scenario.Load(name, cache)
		if err != nil {
			return err
		}
		files, err := builtin.FilesDir(cache)
		if err != nil {
			return err
		}
		for _, program := range builtin.Programs {
			sources = append(sources, filepath.Join(files, program))
		}
	}
	keep := func(built string, err error) error {
		if err != nil {
			return err
		}
		return copyFile(built, filepath.Join(dir, filepath.Base(built)), 0o755)
	}
	var err error
	for _, arch := range []string{"amd64", "arm64"} {
		err = errors.Join(err, keep(agent.Binary(ctx, arch, cache)))
		for _, source := range sources {
			err = errors.Join(err, keep(gobuild.Binary(ctx, os.DirFS(source), ".", arch, cache)))
		}
	}
	return err
}

func addCompletions(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for shell, name := range map[string]string{"bash": "racelab.bash", "zsh": "_racelab", "fish": "racelab.fish"} {
		generate := exec.CommandContext(ctx, "go", "run", mainPackage, "completion", shell)
		generate.Stderr = os.Stderr
		script, err := generate.Output()
		if err != nil {
			return fmt.Errorf("completion for %s: %w", shell, err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), script, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string, mode os.FileMode) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, content, mode))
}

func writeArchive(path, root string) ([sha256.Size]byte, error) {
	var content bytes.Buffer
	compressed := gzip.NewWriter(&content)
	archive := tar.NewWriter(compressed)
	err := errors.Join(archive.AddFS(os.DirFS(root)), archive.Close(), compressed.Close(), os.WriteFile(path, content.Bytes(), 0o644))
	return sha256.Sum256(content.Bytes()), err
}
