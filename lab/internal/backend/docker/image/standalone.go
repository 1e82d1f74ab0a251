package image

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// StandaloneDir contains the files that Standalone returns.
const StandaloneDir = "image"

// standaloneRepository keeps the script's images apart, since $BASE_IMAGE can make them differ from what racelab's names promise.
const standaloneRepository = "racelab-repro"

// EngineArch is a shell command that prints the engine's architecture. Its second half is for a docker that is Podman's own client.
const EngineArch = `docker version -f '{{.Server.Arch}}' 2>/dev/null || docker info -f '{{.Host.Arch}}'`

// Standalone returns what builds a Spec's image with Docker and a POSIX shell alone: the recipes that Ensure uses,
// by relative path, and a script that defines the function build_image.
//
// Called under `set -e` from the directory that contains the files, build_image leaves the image's name in $image.
// For a Setup, s.Files must be a path from that directory, and the function's arguments are `-e KEY=VALUE` pairs
// for the command: s.Env is not written anywhere.
func Standalone(s Spec) (files map[string][]byte, script string, err error) {
	if err := s.Check(); err != nil {
		return nil, "", err
	}
	base := labBase()
	if s.Base != "" {
		base = &step{name: s.Base, identity: s.Base}
	}
	last, err := recipe(s, base)
	if err != nil {
		return nil, "", err
	}
	w := &scriptWriter{files: map[string][]byte{}, names: map[string]string{}}
	w.script.WriteString(`have() { docker image inspect "$1" >/dev/null 2>&1; }` + "\n" +
		`build() { echo "building $1" >&2; docker build -q --force-rm -t "$@" >/dev/null; }` + "\n" +
		"# Leaves the image's name in $image. BASE_IMAGE takes the place of the Debian base.\nbuild_image() {\n")
	if s.Base != "" {
		w.names[s.Base] = Quote(s.Base)
		w.linef(`have %s || docker pull -q %[1]s >&2`, Quote(s.Base))
	}
	if s.Base == "" && s.Setup == "" && last != base {
		w.linef(`image=%s # racelab's own build, if this engine has it`, last.name)
		w.linef(`if [ -z "${BASE_IMAGE:-}" ] && have $image; then return; fi`)
	}
	if err := w.steps(last); err != nil {
		return nil, "", err
	}
	w.linef("image=%s", w.names[last.name])
	if s.Setup != "" {
		w.setup(s, last)
	}
	return w.files, w.script.String() + "}\n", nil
}

type scriptWriter struct {
	script strings.Builder
	files  map[string][]byte
	names  map[string]string // a written step's name, to the shell word for its image
}

func (w *scriptWriter) linef(format string, args ...any) {
	fmt.Fprintf(&w.script, "\t"+format+"\n", args...)
}

func standaloneName(name string) string {
	return standaloneRepository + strings.TrimPrefix(name, repository)
}

// labBase writes what makeBase does, and leaves the result's name in $base.
func (w *scriptWriter) labBase(name string) {
	dir, own := path.Join(StandaloneDir, "base"), standaloneName(name)
	w.files[dir+"/bootstrap.sh"] = embedded("bootstrap.sh")
	w.files[dir+"/Dockerfile"] = embedded("bootstrap.Dockerfile")
	w.linef(`base=${BASE_IMAGE:-}`)
	w.linef(`for known in %s %s %s; do`, name, own, debianBase)
	w.linef(`	if [ -z "$base" ] && have $known; then base=$known; fi`)
	w.linef(`done`)
	w.linef(`if [ -z "$base" ] && docker pull -q %s >&2; then base=%[1]s; fi`, debianBase)
	w.linef(`if [ -z "$base" ]; then # no registry answers: take Debian's packages from this host's apt`)
	w.linef(`	base=%s`, own)
	w.linef(`	sh %s/bootstrap.sh "$(%s)" >%[1]s/rootfs.tar`, dir, EngineArch)
	w.linef(`	build $base %s`, dir)
	w.linef(`	rm %s/rootfs.tar`, dir)
	w.linef(`fi`)
}

// steps writes a step after those that it is built from.
func (w *scriptWriter) steps(s *step) error {
	if w.names[s.name] != "" {
		return nil
	}
	if s.dockerfile == "" {
		w.labBase(s.name)
		w.names[s.name] = `"$base"`
		return nil
	}
	keys := slices.Sorted(maps.Keys(s.from))
	for _, key := range keys {
		if err := w.steps(s.from[key]); err != nil {
			return err
		}
	}
	dir := path.Join(StandaloneDir, kindOf(s.name))
	for name, text := range s.context() {
		w.files[path.Join(dir, name)] = text
	}
	if s.source != "" {
		source, err := os.ReadFile(s.source)
		if err != nil {
			return err
		}
		w.files[path.Join(dir, sourceFile)] = source
	}
	w.names[s.name] = standaloneName(s.name)
	words := []string{"build", w.names[s.name], dir}
	for _, key := range keys {
		words = append(words, "--build-arg", key+"="+w.names[s.from[key].name])
	}
	if packages := s.args["PACKAGES"]; packages != "" {
		words = append(words, "\\\n\t\t--build-arg", "PACKAGES="+Quote(packages), "\\\n\t\t--build-arg",
			fmt.Sprintf(`IMAGE_USER="$(docker image inspect -f '{{.Config.User}}' %s)"`, w.names[s.from["BASE"].name]))
	}
	w.linef("%s", strings.Join(words, " "))
	return nil
}

// setup writes what engine.Bake does.
func (w *scriptWriter) setup(s Spec, on *step) {
	w.linef(`box=$(docker run -di --rm --entrypoint /bin/sh "$image")`)
	w.linef(`docker exec -u 0 "$box" mkdir -p -m 777 %s &&`, wire.WorkDir)
	if s.Files != "" {
		w.linef(`	docker cp - "$box:%s" <%s &&`, wire.WorkDir, Quote(s.Files))
	}
	w.linef(`	docker exec -u 0 "$box" chown -R "$(docker exec "$box" id -u):$(docker exec "$box" id -g)" %s &&`, wire.WorkDir)
	w.linef(`	docker exec -w %s "$@" "$box" /bin/sh -c %s >&2 &&`, wire.WorkDir, Quote(s.setupCommand()))
	w.linef(`	image=%s && docker commit "$box" "$image" >/dev/null || image=`, standaloneName(nameOf("setup", on.identity, s.Setup, s.Files)))
	w.linef(`docker rm -fv "$box" >/dev/null`)
	w.linef(`[ -n "$image" ]`)
}

var bareWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Quote writes words for any POSIX shell.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !bareWord.MatchString(word) || syntax.IsKeyword(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
