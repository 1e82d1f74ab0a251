package source

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/labtest"
)

func TestMain(m *testing.M) {
	for key, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "a", "GIT_AUTHOR_EMAIL": "a@example.com", "GIT_COMMITTER_NAME": "a", "GIT_COMMITTER_EMAIL": "a@example.com",
	} {
		os.Setenv(key, value)
	}
	m.Run()
}

type files map[string]string

func repository(t *testing.T, content files) string {
	t.Helper()
	dir := labtest.Write(t, t.TempDir(), content)
	labtest.Shell(t, dir, "git init -q -b main; git add -f .; git commit -qm first")
	return dir
}

func packed(t *testing.T, dir string, exclude ...string) []byte {
	t.Helper()
	var archive bytes.Buffer
	require.NoError(t, Pack(&archive, dir, PackOptions{Exclude: exclude}))
	return archive.Bytes()
}

func headers(t *testing.T, archive []byte) map[string]*tar.Header {
	t.Helper()
	all := map[string]*tar.Header{}
	for reader := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		all[header.Name] = header
	}
}

func fileNames(t *testing.T, archive []byte) []string {
	t.Helper()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(headers(t, archive))), func(name string) bool { return strings.HasSuffix(name, "/") })
}

func TestACopyLeavesOutWhatGitIgnores(t *testing.T) {
	dir := repository(t, files{".gitignore": "*.log\nbuild/\n", "kept.log": "", "build/tracked": "", "deleted": "", "sub/a": ""})
	labtest.Write(t, dir, files{
		"new.log": "", "build/out": "", "sub/b.log": "", "fresh/deep/é x": "", "fresh/deep/x.log": "", "results/r": "",
		"nested/.gitignore": "secret\n", "nested/secret": "", "nested/own.log": "",
	})
	labtest.Shell(t, dir, "rm deleted; git -C nested init -q")
	assert.Equal(t, []string{".gitignore", "build/tracked", "fresh/deep/é x", "kept.log", "nested/.gitignore", "nested/own.log", "sub/a"},
		fileNames(t, packed(t, dir, filepath.Join(dir, "results"))))
	assert.Equal(t, []string{"a"}, fileNames(t, packed(t, filepath.Join(dir, "sub"))))
	assert.Equal(t, []string{"deep/é x"}, fileNames(t, packed(t, filepath.Join(dir, "fresh"))))
	assert.Equal(t, []string{"tracked"}, fileNames(t, packed(t, filepath.Join(dir, "build"))))
}

func TestADirectoryThatAnOuterRepositoryIgnoresIsCopiedWhole(t *testing.T) {
	for _, ignore := range []string{"*\n", "code/\n", "/code/app\n"} {
		home := labtest.Write(t, repository(t, files{".gitignore": ignore}), files{"code/app/a": "", "code/app/b/c": ""})
		assert.Equal(t, []string{"a", "b/c"}, fileNames(t, packed(t, filepath.Join(home, "code/app"))), ignore)
	}
}

func TestGitIsNeededOnlyInARepository(t *testing.T) {
	inside, outside := repository(t, files{"a": ""}), labtest.Write(t, t.TempDir(), files{"a": ""})
	t.Setenv("PATH", "")
	assert.Equal(t, []string{"a"}, fileNames(t, packed(t, outside)))
	assert.ErrorContains(t, Pack(io.Discard, inside, PackOptions{}), "git is needed")
}

func TestTheIgnoreFileAgreesWithGit(t *testing.T) {
	tree := files{}
	for _, name := range []string{"a.log", ".h.log", "b.txt", "#x", "!y", "sp ace", "src/a.log", "src/b.go", "src/gen/c.go", "src/src/gen/d.go", "gen", "doc/x/y/z.md", "doc/z.md", "{a,b}"} {
		tree[name] = ""
	}
	dir := labtest.Write(t, t.TempDir(), tree)
	labtest.Shell(t, dir, "git init -q")
	for _, rules := range []string{
		"*.log", "/*.log", "*.log\n!src", "*.log\n!src/a.log", "gen/", "gen", "src/gen", "**/src/gen", "doc/**/z.md", "doc/**\n!doc/z.md", "doc/*",
		"*\n!*/\n!*.go", "/*\n!/src", "src/\n!src/b.go", "[!a].*", "[a-b].???", "#x\n\\!y", "\\#x", "b.txt  \nsp\\ ace", "{a,b}", "**", "src/**/", "\uFEFFa.log\r\n\r\ngen/\r\n",
	} {
		labtest.Write(t, dir, files{ignoreFile: rules})
		want := splitNUL(labtest.Shell(t, dir, "git ls-files -z --others --exclude-per-directory="+ignoreFile))
		assert.ElementsMatch(t, want, fileNames(t, packed(t, dir)), "%q", rules)
	}
}

func TestTheIgnoreFileNestsAndCanKeepWhatGitIgnores(t *testing.T) {
	dir := repository(t, files{".gitignore": "bin/\n", ignoreFile: "!bin/\n.*\n", "a[1]/" + ignoreFile: "/x\n", "a[1]/x": "", "a[1]/b/x": "", "x": ""})
	labtest.Write(t, dir, files{"bin/app": ""})
	assert.Equal(t, []string{"a[1]/b/x", "bin/app", "x"}, fileNames(t, packed(t, dir)))
}

func TestACopyKeepsModesAndLinksAndNothingOfItsOwner(t *testing.T) {
	dir := labtest.Write(t, t.TempDir(), files{"run": "", "key": ""})
	labtest.Shell(t, dir, "chmod 755 run; chmod 600 key; mkdir empty; ln -s nowhere dangling; ln -s . loop")
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	all := headers(t, packed(t, dir))
	require.ElementsMatch(t, []string{"run", "key", "empty/", "dangling", "loop"}, slices.Collect(maps.Keys(all)))
	assert.EqualValues(t, 0o755, all["run"].Mode)
	assert.EqualValues(t, 0o600, all["key"].Mode)
	assert.Equal(t, "nowhere", all["dangling"].Linkname)
	assert.Empty(t, all["key"].Uname+all["key"].Gname)
}

func TestTimesFollowTheContentAlone(t *testing.T) {
	dir := labtest.Write(t, t.TempDir(), files{"a.py": "x = 1", "b": ""})
	before := packed(t, dir)
	require.NoError(t, os.Chtimes(filepath.Join(dir, "a.py"), time.Now(), time.Now().Add(-time.Hour)))
	assert.Equal(t, before, packed(t, dir))
	after := headers(t, packed(t, labtest.Write(t, dir, files{"a.py": "x = 2"})))
	assert.NotEqual(t, headers(t, before)["a.py"].ModTime, after["a.py"].ModTime)
	assert.Equal(t, after["b"].ModTime, after["a.py"].ModTime)
}

func TestTooLargeACopyIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	dir := labtest.Write(t, t.TempDir(), files{"a": "", "data/huge": ""})
	require.NoError(t, os.Truncate(filepath.Join(dir, "data/huge"), 1<<30))
	var archive bytes.Buffer
	err := Pack(&archive, dir, PackOptions{})
	require.True(t, fault.IsInput(err), "%v", err)
	for _, part := range []string{"limit of 256MiB", "largest: data/ (1GiB), a", "--max-copy", ".racelabignore"} {
		require.ErrorContains(t, err, part)
	}
	assert.Zero(t, archive.Len())
	assert.Equal(t, []string{"a"}, fileNames(t, packed(t, dir, filepath.Join(dir, "data"))))
}
