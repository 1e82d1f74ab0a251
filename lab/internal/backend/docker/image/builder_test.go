package image

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

// scripted is an engine that only keeps names, so that tests of building and removing cannot touch real images.
type scripted struct {
	mu      sync.Mutex
	images  map[string]string // name to id
	made    []string          // kinds, in order
	pullErr error
	bakeErr error
}

func newScripted() *scripted { return &scripted{images: map[string]string{}} }

func (e *scripted) add(name string, err error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil {
		e.images[name] = "id of " + name
		if kind := kindOf(name); kind != "" {
			e.made = append(e.made, kind)
		}
	}
	return err
}

func (e *scripted) Inspect(_ context.Context, name string) (engine.Image, bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	id, found := e.images[name]
	return engine.Image{Name: name, ID: id}, found, nil
}

func (e *scripted) Images(context.Context) (all []engine.Image, _ error) {
	for name := range e.images {
		all = append(all, engine.Image{Name: name})
	}
	return all, nil
}

func (e *scripted) Host() store.Host                              { return store.Host{Arch: "amd64"} }
func (e *scripted) CanPull(context.Context, string) error         { return e.pullErr }
func (e *scripted) Pull(_ context.Context, name string) error     { return e.add(name, e.pullErr) }
func (e *scripted) Tag(_ context.Context, _, name string) error   { return e.add(name, nil) }
func (e *scripted) Untag(_ context.Context, name string) error    { delete(e.images, name); return nil }
func (e *scripted) Build(_ context.Context, b engine.Build) error { return e.add(b.Name, nil) }
func (e *scripted) Once(context.Context, engine.Job) error        { return nil }
func (e *scripted) Bake(_ context.Context, b engine.Bake) error   { return e.add(b.Name, e.bakeErr) }

func ensure(t *testing.T, b *Builder, s Spec) Image {
	t.Helper()
	built, err := b.Ensure(t.Context(), s)
	require.NoError(t, err)
	return built
}

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestOnlyWhatIsMissingIsBuiltAndVersionsShareTheCompiler(t *testing.T) {
	e := newScripted()
	b := NewBuilder(e, t.TempDir(), nil)
	for _, s := range []Spec{{Tmux: "3.3a"}, {Tmux: "3.7c"}, {Tmux: "3.3a"}, {}, {Tmux: "3.7c", Packages: []string{"jq"}}} {
		ensure(t, b, s)
	}
	assert.Equal(t, []string{
		"base", "compiler", "build-tmux-3.3a", "tmux-3.3a", "build-tmux-3.7c", "tmux-3.7c", "packages", "with-tmux-3.7c",
	}, e.made)

	// As after `images load`: the build stages are not needed again, not even to add tmux to another image.
	maps.DeleteFunc(e.images, func(name, _ string) bool { return IsBuildStage(name) })
	e.made = nil
	ensure(t, b, Spec{Tmux: "3.3a"})
	ensure(t, b, Spec{Tmux: "3.3a", Base: "mine"})
	assert.Equal(t, []string{"with-tmux-3.3a"}, e.made)
}

func TestSeveralRacelabsBuildEachImageOnce(t *testing.T) {
	e, cache := newScripted(), t.TempDir()
	var racelabs sync.WaitGroup
	for range 8 {
		racelabs.Go(func() {
			_, err := NewBuilder(e, cache, nil).Ensure(t.Context(), Spec{Tmux: "3.7c"})
			assert.NoError(t, err)
		})
	}
	racelabs.Wait()
	assert.Equal(t, []string{"base", "compiler", "build-tmux-3.7c", "tmux-3.7c"}, e.made)
}

func TestImagesBuiltSideBySideShareTheirStepsAndWaitInSilence(t *testing.T) {
	e := newScripted()
	b := NewBuilder(e, t.TempDir(), func(note string) { assert.NotContains(t, note, "waiting") })
	var builds sync.WaitGroup
	for _, version := range []string{"3.3a", "3.7c", "3.7c"} {
		builds.Go(func() {
			_, err := b.Ensure(t.Context(), Spec{Runner: true, Tmux: version})
			assert.NoError(t, err)
		})
	}
	builds.Wait()
	assert.ElementsMatch(t, []string{
		"base", "tools", "runner", "compiler", "build-tmux-3.3a", "tmux-3.3a", "with-tmux-3.3a", "build-tmux-3.7c", "tmux-3.7c", "with-tmux-3.7c",
	}, e.made)
}

func TestANameChangesWithEachInputAndWithNothingElse(t *testing.T) {
	e := newScripted()
	b := NewBuilder(e, t.TempDir(), nil)
	one, same, two := fileWith(t, "one"), fileWith(t, "one"), fileWith(t, "two")
	seen := map[string]int{}
	for i, group := range [][]Spec{
		{{}, {Files: one, Env: []string{"A=1"}}},
		{{Packages: []string{"jq", "git"}}, {Packages: []string{"git", "jq", "jq"}}},
		{{Packages: []string{"jq"}}},
		{{Tmux: "system"}},
		{{TmuxSource: one}, {TmuxSource: same, Tmux: "./tmux.tar"}},
		{{TmuxSource: two}},
		{{Setup: "make", Files: one}, {Setup: "make", Files: same}},
		{{Setup: "make", Files: two}},
		{{Setup: "make all", Files: one}},
		{{Setup: "make", Files: one, Env: []string{"A=1"}}},
		{{Setup: "make", Files: one, Tmux: "3.7c"}},
		{{Setup: "make", Files: one, Base: "mine"}},
	} {
		for _, s := range group {
			name := ensure(t, b, s).Name
			if _, known := seen[name]; !known {
				seen[name] = i
			}
			assert.Equal(t, i, seen[name], "%+v", s)
		}
		assert.Len(t, seen, i+1, "%+v", group)
	}

	before := ensure(t, b, Spec{Base: "mine", Tmux: "3.7c"})
	e.images["mine"] = "rebuilt"
	assert.NotEqual(t, before.Name, ensure(t, b, Spec{Base: "mine", Tmux: "3.7c"}).Name)
}

func TestMistakesAreTheInputsFault(t *testing.T) {
	e := newScripted()
	for _, s := range []Spec{{Tmux: "3.10"}, {Packages: []string{"jq; id"}}, {Packages: []string{"-o"}}, {Packages: []string{""}}} {
		_, err := NewBuilder(e, t.TempDir(), nil).Ensure(t.Context(), s)
		assert.True(t, fault.IsInput(err), "%+v gave %v", s, err)
	}
	assert.Empty(t, e.made)
	assert.NoError(t, Spec{Packages: []string{"g++", "libc6:arm64", "tmux=3.3a-3", "git/bookworm"}}.Check())
}

func TestOnlyAFailingSetupCommandIsTheUsersBuildFault(t *testing.T) {
	e := newScripted()
	b := NewBuilder(e, t.TempDir(), nil)
	e.bakeErr = &engine.ExitError{Code: 2, Output: "no rule"}
	_, err := b.Ensure(t.Context(), Spec{Setup: "make"})
	require.ErrorContains(t, err, "no rule")
	assert.True(t, fault.IsBuild(err))

	e.bakeErr = errors.New("connection cut")
	_, err = b.Ensure(t.Context(), Spec{Setup: "make"})
	require.Error(t, err)
	assert.False(t, fault.IsBuild(err))
}

func TestWithNoRegistryAndNoAptTheErrorNamesTheWaysOut(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	e := newScripted()
	e.pullErr = errors.New("no such host")
	b := NewBuilder(e, t.TempDir(), nil)
	_, ensureErr := b.Ensure(t.Context(), Spec{})
	_, routeErr := b.BaseRoute(t.Context())
	for _, want := range []string{"no such host", "--image", "images load"} {
		require.ErrorContains(t, ensureErr, want)
		require.ErrorContains(t, routeErr, want)
	}
	assert.ErrorContains(t, ensureErr, "has no apt")
}

func TestRemoveAllSparesALiveRunAndWhatRacelabDidNotName(t *testing.T) {
	e, cache := newScripted(), t.TempDir()
	e.images["racelab:latest"] = "the user's"
	live := NewBuilder(e, cache, nil)
	base := ensure(t, live, Spec{})

	_, err := NewBuilder(e, cache, nil).RemoveAll(t.Context())
	require.ErrorIs(t, err, ErrInUse)

	require.NoError(t, live.inUse.Close())
	removed, err := NewBuilder(e, cache, nil).RemoveAll(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{base.Name}, removed)
	assert.Equal(t, []string{debianBase, "racelab:latest"}, slices.Sorted(maps.Keys(e.images)))
}

func TestEveryPinHasAHashAndASource(t *testing.T) {
	assert.Equal(t, []string{"3.1c", "3.3a", "3.5a", "3.6b", "3.7c"}, condition.TmuxVersions())
	for _, version := range condition.TmuxVersions() {
		pins := slices.Collect(strings.Lines(string(pinsOf(version))))
		assert.NotEmpty(t, pins)
		for _, pin := range pins {
			assert.Regexp(t, `^\S+ [0-9a-f]{64} \S+`+version+`\S+\n$`, pin)
		}
	}
}

func TestPodmansNamesAreTheLabsToo(t *testing.T) {
	e := newScripted()
	b := NewBuilder(e, t.TempDir(), nil)
	names := []string{"localhost/racelab:base-0123456789abcdef", "docker.io/library/racelab:compiler-0123456789abcdef"}
	for _, name := range append(names, "example.org/racelab:base-0123456789abcdef", "localhost/other:base-0123456789abcdef") {
		e.images[name] = name
	}
	assert.True(t, IsBuildStage(names[1]))
	removed, err := b.RemoveAll(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, names, removed)

	require.NoError(t, b.Adopt(t.Context(), names[:1]))
	assert.Contains(t, e.images, "racelab:base-0123456789abcdef", "saved by Podman, loaded by Docker")
}

func TestAnEngineThatCannotAskARegistryIsNotSaidToLackOne(t *testing.T) {
	e := newScripted()
	e.pullErr = engine.ErrCannotAsk
	route, err := NewBuilder(e, t.TempDir(), nil).BaseRoute(t.Context())
	require.NoError(t, err)
	assert.Contains(t, route, "will try to pull")
}

func TestGoIsPackedOnceAndARunnersLayersCompileNoTmuxAgain(t *testing.T) {
	e := newScripted()
	b := NewBuilder(e, t.TempDir(), nil)
	ensure(t, b, Spec{Tmux: "3.7c"})
	e.made = nil
	packed := 0
	archive := func(id string, err error) *Archive {
		return &Archive{ID: id, Make: func(context.Context, string) (string, error) { packed++; return "", err }}
	}
	for range 2 {
		ensure(t, b, Spec{Runner: true, Tmux: "3.7c"})
		ensure(t, b, Spec{Runner: true, Go: &Go{Toolchain: *archive("one", nil)}})
		ensure(t, b, Spec{Runner: true, Go: &Go{Toolchain: *archive("one", nil), Modules: archive("sum", nil)}})
	}
	assert.Equal(t, []string{"tools", "runner", "with-tmux-3.7c", "go", "go-cache", "go-modules"}, e.made)
	assert.Equal(t, 2, packed)

	_, err := b.Ensure(t.Context(), Spec{Go: &Go{Toolchain: *archive("two", os.ErrNotExist)}})
	assert.ErrorIs(t, err, ErrNoArchive)
}
