package source

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/store"
)

func checkout(t *testing.T, dir, revision, patch string) (*Tree, []byte) {
	t.Helper()
	tree, err := Checkout(t.Context(), dir, revision, patch, PackOptions{})
	require.NoError(t, err)
	t.Cleanup(tree.Close)
	var archive bytes.Buffer
	require.NoError(t, tree.Pack(&archive))
	return tree, archive.Bytes()
}

func revisionOf(t *testing.T, tree *Tree, linked ...string) *store.Revision {
	t.Helper()
	revision, err := tree.Revision(t.Context(), linked)
	require.NoError(t, err)
	return revision
}

func patchFile(t *testing.T, text string) string {
	t.Helper()
	return filepath.Join(labtest.Write(t, t.TempDir(), files{"p": text}), "p")
}

func TestACheckoutPacksLikeACleanWorkingTree(t *testing.T) {
	library := repository(t, files{"lib.txt": "one"})
	dir := repository(t, files{".gitattributes": "tests export-ignore\nv export-subst\n", ".gitignore": "*.log\n", "tests/t": "", "v": "$Format:%H$", "kept.log": ""})
	labtest.Shell(t, dir, "chmod +x tests/t; ln -s v link; git -c protocol.file.allow=always submodule -q add "+library+" lib; git add .; git commit -qm second")
	labtest.Write(t, dir, files{"logs/only.log": ""})
	clean := packed(t, dir)
	require.Contains(t, fileNames(t, clean), "lib/lib.txt")

	labtest.Shell(t, dir, "echo two >lib/lib.txt; git -C lib commit -qam two; git commit -qam third")
	tree, archive := checkout(t, dir, "HEAD~", "")
	assert.Equal(t, clean, archive)
	tree.Close()
	assert.NoDirExists(t, tree.Dir)
}

func TestACheckoutWritesNothingOfTheUsers(t *testing.T) {
	dir := repository(t, files{"app/a": "1\n", "other/b": "1\n"})
	labtest.Shell(t, dir, `git config core.splitIndex true; git sparse-checkout set app
		echo stashed >app/a; git stash -q; echo staged >app/a; git add app; echo edited >app/a
		printf '#!/bin/sh\ntouch %s/hooked\n' "$PWD" >hook; chmod +x hook; mkdir -p .git/hooks; mv hook .git/hooks/post-index-change`)
	const everything = "find . -type f -exec cksum {} + | sort"
	before := labtest.Shell(t, dir, everything)
	t.Setenv("GIT_INDEX_FILE", filepath.Join(dir, ".git", "index"))

	tree, _ := checkout(t, filepath.Join(dir, "app"), "main", "")
	assert.Equal(t, "1\n", labtest.Read(t, tree.Dir, "a"))
	assert.Equal(t, "1\n", labtest.Read(t, tree.Dir, "../other/b"))
	tree, _ = checkout(t, filepath.Join(dir, "app"), ".", patchFile(t, "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-edited\n+patched\n"))
	assert.Equal(t, "patched\n", labtest.Read(t, tree.Dir, "a"))
	assert.Equal(t, before, labtest.Shell(t, dir, everything))
}

func TestPatchesAsPeopleSaveThem(t *testing.T) {
	const old, patched = "one\ntwo\n", "one\nTWO\n"
	dir := repository(t, files{"app/src/f": old, "go.mod": "", ".gitignore": "generated\n"})
	app := labtest.Write(t, filepath.Join(dir, "app"), files{"src/f": patched, "generated": "code"})
	patches := map[string]string{}
	for _, command := range []string{
		"git diff", "git diff --relative", "git diff --no-prefix", "git -c diff.mnemonicPrefix=true diff",
		"git show :./src/f >src/f.orig; diff -u src/f.orig src/f || rm src/f.orig",
		"git commit -qam change; git format-patch -1 --stdout; git reset -q --hard HEAD~",
	} {
		patches[command] = labtest.Shell(t, app, command)
	}
	patches["CRLF and BOM"] = "\uFEFF" + strings.ReplaceAll(patches["git diff"], "\n", "\r\n")
	patches["no last newline"] = strings.TrimSuffix(patches["git diff"], "\n")
	for name, patch := range patches {
		for _, revision := range []string{".", "HEAD"} {
			t.Run(name+" on "+revision, func(t *testing.T) {
				tree, archive := checkout(t, app, revision, patchFile(t, patch))
				assert.Equal(t, patched, labtest.Read(t, tree.Dir, "src/f"))
				assert.Equal(t, []string{"src/f"}, fileNames(t, archive))
				assert.FileExists(t, filepath.Join(tree.Dir, "../go.mod"))
				assert.True(t, revisionOf(t, tree).Dirty)
			})
		}
	}
	tree, _ := checkout(t, app, ".", patchFile(t, patches["git diff"]))
	assert.Equal(t, "code", labtest.Read(t, tree.Dir, "generated"), "a compiler sees what git ignores")
	assert.Equal(t, old, labtest.Read(t, app, "src/f"))

	outsideGit := labtest.Write(t, t.TempDir(), files{"src/f": "one\r\ntwo\r\n"})
	tree, _ = checkout(t, outsideGit, ".", patchFile(t, patches["git diff --relative"]))
	assert.Equal(t, "one\r\nTWO\r\n", labtest.Read(t, tree.Dir, "src/f"))
}

func TestAPatchNeverReachesAnIgnoredOriginal(t *testing.T) {
	dir := labtest.Write(t, repository(t, files{".gitignore": "gen*\n"}), files{"gen/f": "1\n", "gen.txt": "1\n"})
	for _, name := range []string{"gen/f", "gen.txt"} {
		_, err := Checkout(t.Context(), dir, ".", patchFile(t, "--- a/"+name+"\n+++ b/"+name+"\n@@ -1 +1 @@\n-1\n+2\n"), PackOptions{})
		assert.True(t, fault.IsInput(err), "%v", err)
		assert.Equal(t, "1\n", labtest.Read(t, dir, name))
	}
}

func TestBadRevisionsAndPatchesAreBadInput(t *testing.T) {
	dir := repository(t, files{"f": "1\n"})
	for _, c := range []struct{ dir, revision, patch, want string }{
		{dir, "mian", "", `unknown revision "mian"`},
		{dir, "HEAD:f", "", "unknown revision"},
		{dir, "HEAD@{9}", "", "unknown revision"},
		{dir, "HEAD..main", "", "unknown revision"},
		{dir, "--all", "", "not a git revision"},
		{t.TempDir(), "main", "", "needs a git repository"},
		{dir, ".", "missing.patch", "cannot read the patch"},
		{dir, ".", patchFile(t, ""), "does not apply"},
		{dir, "HEAD", patchFile(t, "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-7\n+8\n"), "patch failed: f:1"},
		{dir, "HEAD", patchFile(t, "--- /dev/null\n+++ b/../escape\n@@ -0,0 +1 @@\n+8\n"), "does not apply"},
	} {
		_, err := Checkout(t.Context(), c.dir, c.revision, c.patch, PackOptions{})
		assert.True(t, fault.IsInput(err), "%s: %v", c.want, err)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestTodaysIgnoreFileCountsForOldRevisions(t *testing.T) {
	dir := labtest.Write(t, repository(t, files{"a": "", "data/big": ""}), files{ignoreFile: "data\n"})
	_, archive := checkout(t, dir, "HEAD", "")
	assert.Equal(t, []string{"a"}, fileNames(t, archive))
}

func TestATreeKnowsItsPlaceInGit(t *testing.T) {
	dir := repository(t, files{"app/a": ""})
	tree, _ := checkout(t, filepath.Join(dir, "app"), ".", "")
	assert.Equal(t, &store.Revision{Commit: strings.TrimSpace(labtest.Shell(t, dir, "git rev-parse HEAD")), Dir: "app"}, revisionOf(t, tree))

	unborn := t.TempDir()
	labtest.Shell(t, unborn, "git init -q")
	for _, dir := range []string{unborn, t.TempDir()} {
		tree, _ = checkout(t, dir, ".", "")
		assert.Nil(t, revisionOf(t, tree))
	}
}

func TestAShallowCloneSaysThatHistoryIsMissing(t *testing.T) {
	origin, clone := repository(t, files{"a": ""}), t.TempDir()
	labtest.Shell(t, origin, "git branch old; for i in 1 2 3; do git commit -q --allow-empty -m $i; done")
	labtest.Shell(t, clone, "git clone -q --depth 2 --no-single-branch file://"+origin+" .; git fetch -q --depth 1 origin main")
	for _, good := range []string{"origin/old", "HEAD~3"} {
		_, err := Commits(t.Context(), clone, good, "HEAD")
		require.ErrorContains(t, err, "history is missing; run `git fetch --unshallow`", good)
		assert.True(t, fault.IsInput(err))
	}
	_, err := MergeBase(t.Context(), clone, "origin/old")
	require.ErrorContains(t, err, "history is missing")
	_, err = Commits(t.Context(), origin, "HEAD~9", "HEAD")
	assert.NotContains(t, err.Error(), "shallow")
}

func TestCommitsFollowFirstParents(t *testing.T) {
	dir := repository(t, files{"a": ""})
	labtest.Shell(t, dir, `git tag -am v1 v1; git checkout -qb side; git commit -q --allow-empty -m aside
		git checkout -q main; git commit -q --allow-empty -m second; git merge -q side -m merged`)
	commits, err := Commits(t.Context(), dir, "v1", "main")
	require.NoError(t, err)
	var subjects []string
	for _, commit := range commits {
		subjects = append(subjects, commit.Subject)
	}
	assert.Equal(t, []string{"first", "second", "merged"}, subjects)
	_, err = Commits(t.Context(), dir, "main", "v1")
	assert.True(t, fault.IsInput(err), "%v", err)
}
