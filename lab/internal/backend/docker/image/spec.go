// Package image turns pinned recipes into images named by their content, and builds only those that are missing.
package image

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/images"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
)

// SystemTmux is the Spec.Tmux that asks for the distribution's package.
const SystemTmux = condition.SystemTmux

// Spec says what an image must contain.
type Spec struct {
	Base       string // "" is the lab's Debian
	Runner     bool   // give the lab's Debian an ordinary user, and what tests expect of a CI runner
	Go         *Go
	Packages   []string
	Tmux       string // "", a pinned version, or SystemTmux
	TmuxSource string // a tar archive on this host, compressed or not; it takes the place of Tmux
	Setup      string
	Env        []string // for Setup
	Files      string   // a tar archive on this host; baked into wire.WorkDir only when Setup is set
}

// Go is what an image has for tests that go test compiled.
type Go struct {
	Toolchain Archive
	Modules   *Archive // nil unless the tests run go; those get a build cache too
}

// Archive is a tar that is made only if an image has to be built from it.
type Archive struct {
	ID   string // stands for its content
	Make func(ctx context.Context, scratchDir string) (path string, err error)
}

// ErrNoArchive is in the error of an Archive that could not be made.
var ErrNoArchive = errors.New("its files could not be packed")

// Image is a built Spec.
type Image struct {
	Name      string
	ID        string
	Arch      string
	User      string // as the image spells it; "" is root
	ToolBuild string // how its tmux was built; "" when none was asked for
}

// A name, with an architecture, version or release if wanted. Nothing in it is special to a shell or an option to apt.
var packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]+(:[a-z0-9]+)?([=/][A-Za-z0-9+.:~-]+)?$`)

// Check finds the mistakes that need no engine.
func (s Spec) Check() error {
	for _, name := range s.Packages {
		if !packageName.MatchString(name) {
			return fault.Inputf("%q is not the name of a Debian package", name)
		}
	}
	if s.TmuxSource == "" && s.Tmux != "" && s.Tmux != SystemTmux && !slices.Contains(condition.TmuxVersions(), s.Tmux) {
		return fault.Inputf("tmux %s is not pinned; use %s, %s, or the path of a source tarball or checkout",
			s.Tmux, strings.Join(condition.TmuxVersions(), ", "), SystemTmux)
	}
	return nil
}

func (s Spec) hasRunner() bool { return s.Runner && s.Base == "" }

// setupCommand is Setup as the shell gets it.
func (s Spec) setupCommand() string {
	if s.hasRunner() {
		return Quote("/usr/local/sbin/racelab-setup", s.Setup)
	}
	return s.Setup
}

func (s Spec) systemTmux() bool { return s.TmuxSource == "" && s.Tmux == SystemTmux }

// pinsOf has one version's lines alone, so that a new pin renames no other version's image.
func pinsOf(version string) (pins []byte) {
	for line := range strings.Lines(string(embedded("tmux.pins"))) {
		if strings.HasPrefix(line, version+" ") {
			pins = append(pins, line...)
		}
	}
	return pins
}

func embedded(name string) []byte {
	text, err := images.Files.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return text
}
