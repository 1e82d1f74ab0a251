package gotest

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/source/tool"
)

// missingForC is how a build says that this machine lacks a header or a static library.
var missingForC = regexp.MustCompile(`fatal error: .*(No such file|not found)|cannot find -l|unable to find library|pkg-config|link: running .* failed|C compiler .* not found`)

func (c *compiler) compile(ctx context.Context, packages []goPackage) error {
	if c.cgo && !c.hostLinksC(ctx) {
		return c.compileInContainer(ctx, packages)
	}
	for _, p := range packages {
		_, err := tool.Output(ctx, c.goCommand(ctx, c.compileArgs(p, c.out, true)...))
		if err != nil && c.cgo && c.target.InContainer != nil && missingForC.MatchString(err.Error()) {
			return c.compileInContainer(ctx, packages)
		} else if err != nil {
			return asBuildFault(err)
		}
	}
	return nil
}

// compileArgs are go's arguments for one test binary. A static one does not depend on the image's C library.
func (c *compiler) compileArgs(p goPackage, outDir string, static bool) []string {
	flags := map[string]string{"trimpath": "true", "vet": "off", "buildvcs": "false"}
	maps.Copy(flags, c.build)
	if c.test["coverprofile"] != "" {
		flags["cover"] = "true"
	}
	if c.cgo && static {
		flags["ldflags"] = strings.TrimSpace(flags["ldflags"] + " -linkmode=external -extldflags=-static")
		// A static glibc still loads the image's own libraries to look up hosts and users.
		tags := strings.FieldsFunc(flags["tags"], func(r rune) bool { return r == ',' || r == ' ' })
		flags["tags"] = strings.Join(append(tags, "netgo", "osusergo"), ",")
	}
	what := []string{p.ImportPath}
	if p.ImportPath == "command-line-arguments" {
		what = c.packages
	} else if strings.HasPrefix(p.ImportPath, "_/") { // outside GOPATH and any module
		what = []string{"." + strings.TrimPrefix(p.Dir, c.dir)}
	}
	return slices.Concat([]string{"test", "-c", "-o", filepath.Join(outDir, p.binary)}, flagWords("-", flags), c.sourcePlaceFlags(), c.repeated, what)
}

// sourcePlaceFlags make runtime.Caller name the files of the copy. Only a project that asks gets them, since
// they contain the directory's path: each revision then compiles anew, and equal sources give unequal binaries.
func (c *compiler) sourcePlaceFlags() []string {
	root, err := filepath.Rel(c.dir, c.root)
	if !c.locatesSource || c.builtWith("trimpath") || strings.Contains(c.env.GOFLAGS, "gcflags") || strings.ContainsAny(c.root, "';") || err != nil {
		return nil
	}
	return []string{fmt.Sprintf("-gcflags=./%s/...='-trimpath=%s=>%s'", root, c.root, c.copyDir())}
}

func (c *compiler) hostIsTarget() bool {
	return c.env.GOHOSTOS == "linux" && c.env.GOHOSTARCH == c.target.Arch
}

// hostLinksC tells whether this machine's C compiler makes static programs for the target.
func (c *compiler) hostLinksC(ctx context.Context) bool {
	cc := strings.Fields(c.env.CC)
	if !c.hostIsTarget() || len(cc) == 0 {
		return false
	}
	probe := filepath.Join(c.out, "probe")
	defer os.Remove(probe)
	cmd := exec.CommandContext(ctx, cc[0], append(cc[1:], "-static", "-x", "c", "-o", probe, "-")...)
	cmd.Stdin = strings.NewReader("#include <stdlib.h>\nint main(void) { return 0; }\n")
	return cmd.Run() == nil
}

// plainBuild builds for the target with the project's toolchain, but without its module and flags.
func (c *compiler) plainBuild(ctx context.Context, dir, out string, packages ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(c.env.GOROOT, "bin", "go"), append([]string{"build", "-ldflags=-s -w", "-o", out}, packages...)...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOROOT="+c.env.GOROOT, "GOOS=linux", "GOARCH="+c.target.Arch, "CGO_ENABLED=0", "GOFLAGS=-trimpath -buildvcs=false", "GOWORK=off", "GOTOOLCHAIN=local")
	return cmd
}
