package image

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const (
	repository = "racelab"
	debianBase = "debian:bookworm-slim"

	// Kinds of image that are needed only on the way to a tmux.
	compilerKind  = "compiler"
	buildTmuxKind = "build-tmux"
)

var (
	// Podman puts a registry before a name that has none.
	ourName = regexp.MustCompile(`^(?:localhost/|docker\.io/library/)?(` + repository + `:([a-z0-9.-]+)-[0-9a-f]{16})$`)

	compilerPackages = []string{
		"autoconf", "automake", "bison", "ca-certificates", "gcc", "libc6-dev", "libevent-dev", "libncurses-dev", "make", "pkg-config",
	}
	// runnerPackages are named even where Debian's image has them, since a bootstrapped base does not.
	runnerPackages = []string{"ca-certificates", "git", "iproute2", "media-types", "netbase", "procps", "tzdata"}
)

// nameOf names an image after all that goes into it. The repository has no slash, so no one else can publish under it.
func nameOf(kind string, inputs ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	return fmt.Sprintf("%s:%s-%x", repository, kind, sum[:8])
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

// step is one image on the way to a Spec. Without a Dockerfile it is a base: the lab's, or the user's own.
type step struct {
	name       string
	identity   string // stands for its content in the names of later steps
	about      string
	user       string
	dockerfile string
	from       map[string]*step // by the build argument that names them
	args       map[string]string
	files      map[string][]byte
	source     string // a tmux source archive on this host
	archive    *Archive
}

// sourceFile is the name of a step's source or archive in its build.
const sourceFile = "source.tar"

func labBase() *step {
	name := nameOf("base", debianBase, string(embedded("bootstrap.sh")), string(embedded("bootstrap.Dockerfile")))
	return &step{name: name, identity: name}
}

// named completes a step. Its name needs no engine, so a warm run asks for the last image alone.
func (s *step) named(kind string, inputs ...string) *step {
	inputs = append(inputs, string(embedded(s.dockerfile)))
	for _, key := range slices.Sorted(maps.Keys(s.from)) {
		inputs = append(inputs, key, s.from[key].identity)
	}
	for _, key := range slices.Sorted(maps.Keys(s.args)) {
		inputs = append(inputs, key, s.args[key])
	}
	for _, key := range slices.Sorted(maps.Keys(s.files)) {
		inputs = append(inputs, key, string(s.files[key]))
	}
	s.name = nameOf(kind, inputs...)
	s.identity = s.name
	return s
}

func withPackages(base *step, kind string, packages []string) *step {
	list := strings.Join(slices.Compact(slices.Sorted(slices.Values(packages))), " ")
	return (&step{
		about: "installing " + list, user: base.user, dockerfile: "packages.Dockerfile",
		from: map[string]*step{"BASE": base}, args: map[string]string{"PACKAGES": list, "IMAGE_USER": base.user},
	}).named(kind)
}

func withTmux(base, tmux *step, kind string) *step {
	return (&step{user: base.user, dockerfile: "tmux.Dockerfile", from: map[string]*step{"BASE": base, "TMUX": tmux}}).named(kind)
}

// labTmux is the lab's base with a tmux built from source.
func labTmux(s Spec) (*step, error) {
	compiler := withPackages(labBase(), compilerKind, compilerPackages)
	compiler.about = "installing a compiler for tmux"
	build := &step{
		about: "compiling tmux " + s.Tmux, dockerfile: "build-tmux.Dockerfile",
		from: map[string]*step{"COMPILER": compiler}, files: map[string][]byte{"build-tmux.sh": embedded("build-tmux.sh")},
	}
	version, sourceHash := s.Tmux, ""
	if s.TmuxSource == "" {
		build.files["tmux.pins"] = pinsOf(version)
	} else {
		var err error
		if sourceHash, err = hashFile(s.TmuxSource); err != nil {
			return nil, fmt.Errorf("read tmux's source: %w", err)
		}
		version, build.about, build.source = "source", "compiling tmux from your source", s.TmuxSource
	}
	return withTmux(labBase(), build.named(buildTmuxKind+"-"+version, sourceHash), "tmux-"+version), nil
}

// withRunner is a layer of its own, so that a change to it compiles no tmux again.
func withRunner(base *step) *step {
	return (&step{
		dockerfile: "runner.Dockerfile", from: map[string]*step{"BASE": withPackages(base, "tools", runnerPackages)},
		files: map[string][]byte{"setup.sh": embedded("setup.sh")},
	}).named("runner")
}

func withArchive(base *step, kind, about, dir string, archive *Archive) *step {
	return (&step{
		about: about, user: base.user, dockerfile: "unpack.Dockerfile", archive: archive,
		from: map[string]*step{"BASE": base}, args: map[string]string{"DIR": dir},
	}).named(kind, archive.ID)
}

// recipe returns the last step of a Spec on the given base, its Setup aside. What changes most often comes last.
func recipe(s Spec, base *step) (*step, error) {
	if s.hasRunner() {
		base = withRunner(base)
	}
	if s.Go == nil {
		return withTools(s, base)
	}
	base = withArchive(base, "go", "adding Go to the image", wire.GoRoot, &s.Go.Toolchain)
	if s.Go.Modules == nil {
		return withTools(s, base)
	}
	if s.hasRunner() {
		base = (&step{
			about: "compiling standard packages, for tests that run go", dockerfile: "go-cache.Dockerfile", from: map[string]*step{"BASE": base},
		}).named("go-cache")
	}
	last, err := withTools(s, base)
	if err != nil {
		return nil, err
	}
	return withArchive(last, "go-modules", "adding the project's modules to the image", wire.GoModules, s.Go.Modules), nil
}

// withTools adds a Spec's packages and tmux.
func withTools(s Spec, base *step) (*step, error) {
	last := base
	switch {
	case s.systemTmux():
		return withPackages(base, "tmux-"+SystemTmux, append([]string{"tmux"}, s.Packages...)), nil
	case len(s.Packages) > 0:
		last = withPackages(base, "packages", s.Packages)
	}
	if s.Tmux == "" && s.TmuxSource == "" {
		return last, nil
	}
	tmux, err := labTmux(s)
	if err != nil || last.name == labBase().name {
		return tmux, err
	}
	return withTmux(last, tmux, "with-"+kindOf(tmux.name)), nil
}

// kindOf is "" for a name that racelab did not give.
func kindOf(name string) string {
	if match := ourName.FindStringSubmatch(name); match != nil {
		return match[2]
	}
	return ""
}

func (s *step) buildArgs() map[string]string {
	return lo.Assign(s.args, lo.MapValues(s.from, func(from *step, _ string) string { return from.name }))
}

func (s *step) context() map[string][]byte {
	return lo.Assign(map[string][]byte{"Dockerfile": embedded(s.dockerfile)}, s.files)
}
