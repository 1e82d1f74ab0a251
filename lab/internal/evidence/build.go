package evidence

import (
	"bytes"
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

const buildFile = "build.sh"

// programs is what an archive of compiled programs says of itself.
type programs struct {
	builds   map[string]store.Build // by the program's name
	compiled map[string]string      // the version of Go, likewise
	table    *wire.Table            // empty unless they were built with hooks
}

func (b *bundle) addProgram(p programs, name string, content []byte) error {
	if program, isBuild := strings.CutSuffix(name, store.BuildSuffix); isBuild {
		var build store.Build
		err := json.Unmarshal(content, &build)
		p.builds[program] = build
		b.inspect(name, string(content))
		return err
	}
	if name == wire.TableFile {
		return json.Unmarshal(content, p.table)
	}
	if info, err := buildinfo.Read(bytes.NewReader(content)); err == nil {
		if p.compiled[name] = info.GoVersion; !b.Small {
			b.list(name + " (compiled)")
			b.inspect(name, string(content))
		}
	}
	return nil
}

// goVersions names the compilers of all programs, or is "" without any.
func (b *bundle) goVersions() string {
	var versions []string
	for _, p := range b.programs {
		versions = slices.AppendSeq(versions, maps.Values(p.compiled))
	}
	slices.Sort(versions)
	return strings.Join(slices.Compact(versions), " and ")
}

type buildScript struct {
	Rewrites bool
	Arch     string
	Subjects []builtSubject
}

type builtSubject struct {
	ControlOnly bool
	Lines       []string
}

// writeBuild writes the script that a small bundle always runs, and any other for a reader's checkout.
func (b *bundle) writeBuild(jobs []job, script buildScript) error {
	failing, controls := lo.FilterReject(jobs, func(j job, _ int) bool { return j.role != controlRole })
	if !fromProject(failing[0].cell.Subject.Scenario) {
		b.noCheckout = "the stored run copied no files of a project"
	}
	for _, j := range lo.UniqBy(slices.Concat(failing, controls), func(j job) [2]string { return [2]string{j.cell.Subject.Stored.Files, j.programs} }) {
		held, unheld := b.heldPackages(jobs, j.programs)
		lines, err := b.buildLines(j, held, pinsLibrary(jobs, j.programs))
		err, script.Rewrites = cmp.Or(unheld, err), script.Rewrites || len(held) > 0
		switch {
		case err != nil && b.Small:
			return fault.Inputf("--small builds from source, but %w", err)
		case err != nil:
			b.noCheckout = cmp.Or(b.noCheckout, err.Error())
		case lines != nil:
			script.Subjects = append(script.Subjects, builtSubject{j.role == controlRole, lines})
		}
	}
	if b.noCheckout != "" && !b.Small {
		return nil
	}
	if script.Rewrites {
		if err := b.writeRewriter(); err != nil {
			return err
		}
	}
	return b.render(buildFile, func(w io.Writer) error { return scripts.ExecuteTemplate(w, buildFile+".tmpl", script) })
}

func (b *bundle) buildLines(j job, held []string, pins bool) ([]string, error) {
	stored, archives := j.cell.Subject.Stored, store.OpenArchives(".")
	if stored.Files == "" {
		return nil, nil
	}
	lines := []string{"files " + quote(archives.Path(stored.Files), cmp.Or(lo.FromPtr(stored.Revision).Dir, "."))}
	if j.programs == "" {
		return lines, nil
	}
	p := b.programs[j.programs]
	lines = append(lines, `bin=$(mktemp -d "$out-bin.XXXXXX")`)
	for _, name := range slices.Sorted(maps.Keys(p.compiled)) {
		build, recorded := p.builds[name]
		if !recorded {
			return nil, fmt.Errorf("the run does not record how %s was built", path.Base(name))
		}
		dir := `"$root"/` + quote(build.Dir)
		command := goCommand(build, gotest.CompilerEnv(lo.Without(j.setup.Env, j.cell.Condition.Env()...)), name, held, pins)
		// The other variables that the script asks for reach go unchanged, or are in the record.
		if slices.Contains(j.askedFor, "GOARCH") {
			command = `GOARCH="${GOARCH:-$arch}" ` + command
		}
		lines = append(lines,
			fmt.Sprintf(`echo "building" %s "with $(cd %s && go env GOVERSION); the stored run had" %s >&2`, quote(path.Base(name)), dir, quote(p.compiled[name])),
			fmt.Sprintf("compile %s %s", dir, command))
	}
	return append(lines, `tar -cf `+quote(archives.Path(j.programs))+` -C "$bin" .`), nil
}

// goCommand writes a build for the script, where $root has the files and $bin takes the programs.
func goCommand(build store.Build, env []string, program string, held []string, pins bool) string {
	words := []string{quote(slices.Concat(env, build.Env)...), "go"}
	if len(held) > 0 && slices.Index(build.Args, "test") == 0 {
		words[1] = `"$out-go-with-hooks" ` + lo.Ternary(pins, "-pins ", "") + `"$out"/` + agentSource + ` "$root" "$bin" ` + quote(strings.Join(held, ":"))
	}
	for i, arg := range build.Args {
		parts := lo.Map(strings.Split(arg, store.BuildRoot), func(part string, _ int) string { return quote(part) })
		if words = append(words, strings.Join(parts, `"$root"`)); i == 0 {
			words = append(words, `-o "$bin"/`+quote(program))
		}
	}
	return strings.Join(words, " ")
}

// dropPrograms makes a bundle small, once it has seen that its files are enough to build them again.
func (b *bundle) dropPrograms(ctx context.Context, arch string) error {
	if len(b.programs) == 0 {
		return nil
	}
	for hash := range b.programs {
		if err := os.Remove(store.OpenArchives(b.dir).Path(hash)); err != nil {
			return err
		}
	}
	temp, err := os.MkdirTemp("", "racelab-small-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	build := exec.CommandContext(ctx, "sh", buildFile, filepath.Join(temp, "copy"))
	build.Dir, build.Env = b.dir, append(os.Environ(), "ARCH="+arch)
	if output, err := build.CombinedOutput(); err != nil {
		return cmp.Or(ctx.Err(), fault.Inputf("--small builds from the copied files alone, and that failed:\n%s\n"+
			"measure from a directory that contains go.mod and all that the build reads, or leave --small out", bytes.TrimSpace(output)))
	}
	return nil
}
