// Package source is the user's side of a run: their files, git revisions and patches.
// It reads their checkout and never writes to it.
package source

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source/tool"
)

// Commit is one step of a history.
type Commit struct{ SHA, Subject string }

// Commits lists the first-parent history from good to bad, both included.
func Commits(ctx context.Context, dir, good, bad string) ([]Commit, error) {
	place, err := findPlace(ctx, dir)
	if err != nil {
		return nil, err
	}
	first, err := place.resolve(ctx, good)
	if err != nil {
		return nil, err
	}
	last, err := place.resolve(ctx, bad)
	if err != nil {
		return nil, err
	}
	if first == last {
		return nil, fault.Inputf("%s and %s are the same commit", good, bad)
	}
	if _, err := git(ctx, place.root, "merge-base", "--is-ancestor", first, last); tool.ExitCode(err) == 1 {
		// Where bad is an ancestor of good, no missing history could change that.
		if _, err := git(ctx, place.root, "merge-base", "--is-ancestor", last, first); err != nil && place.isShallow(ctx) {
			return nil, historyMissing("%s is not known to be an ancestor of %s", good, bad)
		}
		return nil, fault.Inputf("%s is not an ancestor of %s; give the older revision first", good, bad)
	} else if err != nil {
		return nil, err
	}
	var commits []Commit
	for _, selection := range [][]string{{"--max-count=1", first}, {"--first-parent", "--reverse", first + ".." + last}} {
		lines, err := git(ctx, place.root, slices.Concat([]string{"log", "--no-show-signature", "--format=%H %s"}, selection, []string{"--"})...)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(lines) {
			sha, subject, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			commits = append(commits, Commit{SHA: sha, Subject: subject})
		}
	}
	// A merge can join the ends although the first parents are cut off. A commit at the cut seems to have none.
	_, err = git(ctx, place.root, "rev-parse", "--verify", "--quiet", commits[1].SHA+"^")
	if err != nil && place.isShallow(ctx) {
		return nil, historyMissing("some commits between %s and %s are not here", good, bad)
	}
	return commits, nil
}

func (p place) isShallow(ctx context.Context) bool {
	out, _ := git(ctx, p.root, "rev-parse", "--is-shallow-repository") // git has just worked here
	return strings.TrimSpace(out) == "true"
}

func historyMissing(format string, args ...any) error {
	return fault.Inputf(format+": this clone is shallow, so history is missing; run `git fetch --unshallow`", args...)
}

// MergeBase is the commit at which the checkout's history left a revision's.
func MergeBase(ctx context.Context, dir, revision string) (string, error) {
	place, err := findPlace(ctx, dir)
	if err != nil {
		return "", err
	}
	other, err := place.resolve(ctx, revision)
	if err != nil {
		return "", err
	}
	base, err := git(ctx, place.root, "merge-base", other, "HEAD")
	if tool.ExitCode(err) == 1 && place.isShallow(ctx) {
		return "", historyMissing("%s and HEAD share no commit here", revision)
	} else if tool.ExitCode(err) == 1 {
		return "", fault.Inputf("%s and HEAD share no commit", revision)
	}
	return strings.TrimSpace(base), err
}

// place is a directory and the repository around it. Outside git it is its own root.
type place struct {
	dir, root string
	prefix    string // dir from root, with slashes; "." for the root itself
	inGit     bool
}

func findPlace(ctx context.Context, dir string) (place, error) {
	dir = RealPath(dir)
	if info, err := os.Stat(dir); err != nil {
		return place{}, fault.Inputf("cannot copy the files: %w", err)
	} else if !info.IsDir() {
		return place{}, fault.Inputf("cannot copy the files: %s is not a directory", dir)
	}
	alone := place{dir: dir, root: dir, prefix: "."}
	root := dir
	for !isRepository(root) {
		if root == filepath.Dir(root) {
			return alone, nil
		}
		root = filepath.Dir(root)
	}
	if root == dir {
		alone.inGit = true
		return alone, nil
	}
	prefix, _ := NameUnder(root, dir)
	// A repository that ignores dir, such as one of dot files in a home directory, says nothing about it.
	if _, err := git(ctx, root, "check-ignore", "--quiet", "./"+prefix); err == nil {
		return alone, nil
	} else if tool.ExitCode(err) != 1 {
		return place{}, err
	}
	return place{dir: dir, root: root, prefix: prefix, inGit: true}, nil
}

// isRepository tells whether dir has a .git directory, or a .git file that points to one.
func isRepository(dir string) bool {
	gitDir := filepath.Join(dir, ".git")
	if pointer, err := bounded.ReadFile(gitDir, bounded.Settings); err == nil {
		gitDir = strings.TrimSpace(strings.TrimPrefix(string(pointer), "gitdir:"))
		if !filepath.IsAbs(gitDir) {
			gitDir = filepath.Join(dir, gitDir)
		}
	}
	_, err := os.Lstat(filepath.Join(gitDir, "HEAD"))
	return err == nil
}

func (p place) resolve(ctx context.Context, revision string) (string, error) {
	if !p.inGit {
		return "", fault.Inputf("revision %q needs a git repository, and %s is not part of one", revision, p.dir)
	}
	if revision == "" || strings.HasPrefix(revision, "-") || strings.HasPrefix(revision, "^") {
		return "", fault.Inputf("%q is not a git revision", revision)
	}
	// Two steps, because a suffix would become part of the text in ":/some words".
	sha := revision
	for _, suffix := range []string{"", "^{commit}"} {
		out, err := git(ctx, p.root, "rev-parse", "--verify", "--quiet", sha+suffix)
		if failed, ok := errors.AsType[*tool.Error](err); ok && (failed.Code == 1 || failed.Stderr == "") {
			if p.isShallow(ctx) {
				return "", historyMissing("unknown revision %q in %s", revision, p.root)
			}
			return "", fault.Inputf("unknown revision %q in %s", revision, p.root)
		} else if err != nil {
			return "", err
		}
		sha = strings.TrimSpace(out)
	}
	return sha, nil
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	return tool.Output(ctx, gitCommand(ctx, dir, args...))
}

// gitCommand runs no hook, refreshes no index, and forgets the repository of a hook that started racelab.
func gitCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Args = slices.Insert(cmd.Args, 1, "-c", "core.hooksPath="+os.DevNull, "-c", "core.fsmonitor=")
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}, key)
	})
	cmd.Env = append(cmd.Env, "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C")
	return cmd
}

// RealPath is absolute and free of symbolic links, as far as the path exists.
func RealPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

// NameUnder gives path as a slash-separated name from dir, if it lies there.
func NameUnder(dir, path string) (string, bool) {
	name, err := filepath.Rel(dir, path)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// namesUnder keeps the paths that lie strictly inside dir. A link counts both as itself and as its target.
func namesUnder(dir string, paths []string) map[string]bool {
	names := map[string]bool{}
	for _, path := range paths {
		path = filepath.Clean(path)
		for _, spelling := range []string{RealPath(path), filepath.Join(RealPath(filepath.Dir(path)), filepath.Base(path))} {
			if name, ok := NameUnder(dir, spelling); ok && name != "." {
				names[name] = true
			}
		}
	}
	return names
}
