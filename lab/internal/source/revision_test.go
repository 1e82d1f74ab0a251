package source

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	commitAll    = "; git add -A; git commit -qm more; "
	addSubmodule = `git init -q ../lib; echo l >../lib/l; git -C ../lib add l; git -C ../lib commit -qm l
		git -c protocol.file.allow=always submodule -q add "$PWD/../lib" app/lib` + commitAll
)

// project has app/ to copy and shared/ beside it. The script runs in its root.
func project(t *testing.T, script string) (app string) {
	t.Helper()
	dir := labtest.Write(t, filepath.Join(t.TempDir(), "project"), files{"app/a": "1\n", "app/sub/b": "1\n", "shared/c.go": "1\n", "shared/d.go": "1\n"})
	labtest.Shell(t, dir, "git init -q -b main"+commitAll+script)
	return filepath.Join(RealPath(dir), "app")
}

func copyError(t *testing.T, dir, revision string) error {
	t.Helper()
	tree, err := Checkout(t.Context(), dir, revision, "", PackOptions{})
	if err != nil {
		return err
	}
	defer tree.Close()
	return tree.Pack(io.Discard)
}

const askBack = "mkdir app/build; echo x >app/build/x; echo build/ >.gitignore; echo '!build/' >app/.racelabignore" + commitAll

func TestACleanTreeAndItsHeadGiveTheSameCopy(t *testing.T) {
	for name, c := range map[string]struct{ script, has string }{
		"asked back":      {askBack, "build/x"},
		"empty directory": {"mkdir -p app/tmp/deep", "tmp/deep/"},
		"modes":           {"chmod 600 app/a; chmod 664 app/sub/b; chmod 700 app/sub", "a"},
		"untrusted modes": {"git config core.fileMode false; chmod +x app/a", "a"},
		"line endings":    {"echo '* text eol=crlf' >.gitattributes" + commitAll, "a"},
		"a filter":        {"echo 'a filter=f' >.gitattributes; git config filter.f.smudge 'echo other'" + commitAll, "a"},
		"submodule":       {addSubmodule, "lib/l"},
		"links":           {"ln -s ../shared app/data; ln -s ../../shared/c.go app/sub/c; ln -s /usr/bin app/bin" + commitAll, "data/d.go"},
		"own results":     {"mkdir app/results; echo t >app/results/t" + commitAll, "results/t"},
		"ignored link target": {
			"mkdir gen; echo x >gen/x; echo gen/ >.gitignore; ln -s ../gen app/gen" + commitAll, "gen/x",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := project(t, c.script)
			require.Empty(t, labtest.Shell(t, app, "git status --short"))
			working, want := checkout(t, app, ".", "")
			head, got := checkout(t, app, "HEAD", "")
			assert.Contains(t, headers(t, want), c.has)
			assert.Equal(t, headers(t, want), headers(t, got))
			assert.Equal(t, working.Digest(), head.Digest())
			assert.Equal(t, revisionOf(t, working), revisionOf(t, head))
		})
	}
}

func TestACopyThatWouldLackFilesIsRefused(t *testing.T) {
	pointer := `printf 'version https://git-lfs.github.com/spec/v1\noid sha256:` + strings.Repeat("a", 64) + `\nsize 9\n' >app/lib`
	for name, c := range map[string]struct{ script, revisions, want string }{
		"submodule":     {addSubmodule + "git submodule -q deinit app/lib", ". HEAD", "lib is a submodule that is not checked out"},
		"old submodule": {addSubmodule + "git rm -q app/lib" + commitAll, "HEAD~", "lib is a submodule"},
		"sparse":        {"mkdir app/lib; echo t >app/lib/t" + commitAll + "git sparse-checkout set app/sub", ".", "lib/t is not in this sparse"},
		"LFS":           {pointer + "; echo 'lib filter=lfs' >.gitattributes" + commitAll, ". HEAD", "lib is only a pointer"},
		"link out":      {"echo x >../x; ln -s ../../x app/lib" + commitAll, ". HEAD", "outside the project"},
		"link up":       {"ln -s .. app/lib" + commitAll, ". HEAD", "contains the link"},
		"absolute link": {`ln -s "$PWD/shared" app/lib` + commitAll, ". HEAD", "make the link relative"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := project(t, c.script)
			for revision := range strings.FieldsSeq(c.revisions) {
				err := copyError(t, app, revision)
				require.ErrorContains(t, err, c.want, revision)
				assert.True(t, fault.IsInput(err))
			}
			labtest.Write(t, app, files{ignoreFile: "/lib\n"})
			for revision := range strings.FieldsSeq(c.revisions) {
				require.NoError(t, copyError(t, app, revision))
			}
		})
	}
}

func TestOtherCodeGetsAnIgnoredFileOnlyIfItIsShared(t *testing.T) {
	for revision, change := range map[string]string{"HEAD": "echo 2 >app/a", "HEAD~": "echo 2 >shared/c.go" + commitAll} {
		app := project(t, askBack+change)
		require.ErrorContains(t, copyError(t, app, revision), "lacks build/x")
		tree, archive := checkout(t, labtest.Write(t, app, files{ignoreFile: "!!build/\n"}), revision, "")
		assert.Contains(t, fileNames(t, archive), "build/x")
		assert.Equal(t, "1\n1\n", labtest.Read(t, tree.Dir, "a")+labtest.Read(t, tree.Dir, "../shared/c.go"))
		assert.True(t, revisionOf(t, tree).Dirty)
	}
}

func TestDirtyIsAboutWhatWentIn(t *testing.T) {
	for script, dirty := range map[string]bool{
		"echo x >notes; echo x >shared/new_test.go": false,
		"echo 2 >app/a; git add app; echo 1 >app/a": false,
		"chmod 664 app/a; touch app/sub/b":          false,
		addSubmodule:                                false,
		addSubmodule + "echo 2 >app/lib/l":          true,
		"echo 2 >app/a":                             true,
		"echo x >app/new":                           true,
		"rm -r app/sub":                             true,
		"chmod +x app/a":                            true,
		"echo 2 >shared/c.go":                       true,
		"rm shared/d.go":                            true,
		askBack:                                     true,
		"printf '.*\\nsub\\n' >app/.racelabignore":  true,
		"git update-index --assume-unchanged app/a; echo 2 >app/a": true,
		"git update-index --skip-worktree app/a; echo 2 >app/a":    true,
	} {
		app := project(t, script)
		tree, _ := checkout(t, app, ".", "")
		assert.Equal(t, dirty, revisionOf(t, tree, filepath.Join(app, "../shared/c.go")).Dirty, script)
	}
}

func TestOnlyWhatRacelabWroteIsLeftOutAndHiddenFromGit(t *testing.T) {
	for name, c := range map[string]struct {
		script, out string
		want        []string
	}{
		"new":           {"", "results", nil},
		"nested":        {"", "shards/1", nil},
		"the top":       {"", ".", nil},
		"outside git":   {"rm -rf .git", "results", nil},
		"asked back":    {"echo '!*' >app/.racelabignore", "results", nil},
		"the project's": {"mkdir -p app/results/store; echo t >app/results/store/t" + commitAll + "echo n >app/results/n", "results", []string{"results/n", "results/store/t"}},
		"an older run":  {"mkdir -p app/results/20260101-000000-x; echo {} >app/results/20260101-000000-x/manifest.json", "results", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := project(t, c.script)
			results := filepath.Join(app, c.out)
			pack := func(results string) []byte {
				var archive strings.Builder
				require.NoError(t, Pack(&archive, app, PackOptions{Results: results}))
				return []byte(archive.String())
			}
			before := pack(results)
			assert.Subset(t, fileNames(t, before), c.want)

			_, err := store.OpenArchives(results).PutFile(filepath.Join(app, "a"))
			require.NoError(t, err)
			run, err := store.Create(results, "run", store.Manifest{})
			require.NoError(t, err)
			require.NoError(t, run.Close(store.Finished))
			require.NoError(t, store.ClaimIfNew(results, filepath.Join(results, "reports")))
			labtest.Write(t, results, files{"reports/summary.md": ""})
			ledger := filepath.Join(results, store.LedgerDir, "0123456789abcdef")
			require.NoError(t, store.MakeOwnDir(ledger))
			require.NoError(t, os.WriteFile(filepath.Join(ledger, "test.json"), nil, 0o644))

			assert.Equal(t, headers(t, before), headers(t, pack(results)))
			assert.Equal(t, headers(t, before), headers(t, pack(t.TempDir())), "from a run with another --out")
			labtest.Write(t, results, files{"mine": ""})
			if exists(filepath.Join(app, "../.git")) {
				staged := strings.Fields(labtest.Shell(t, app, "git add -A; git ls-files"))
				assert.ElementsMatch(t, append(fileNames(t, before), filepath.Join(c.out, "mine")), staged)
			}
		})
	}
}
