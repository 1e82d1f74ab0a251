package source

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/source/tool"
)

const submoduleMode = "160000"

// committed is a file of a commit, or a submodule that this clone cannot give.
type committed struct {
	name    string // from the outermost repository's root
	mode    string
	same    bool   // the working tree has it as it was committed
	lacking string // for a submodule, what to do about it
}

// commitReader compares a commit with the working tree, and can write out the files that differ. It has an
// index of its own: the user's can call an edited file unchanged, and git archive would obey export-ignore.
type commitReader struct {
	root   string
	wanted func(name string) bool // nil for all files
	into   string                 // "" to write nothing
	files  []committed
}

// read reads the repository that has this name under the root, and its submodules.
func (r *commitReader) read(ctx context.Context, name, commit string) error {
	repository := filepath.Join(r.root, name)
	tree, err := git(ctx, repository, "ls-tree", "-r", "-z", "--full-tree", commit)
	if err != nil {
		return err
	}
	var lines []string
	for _, line := range splitNUL(tree) {
		fields, file := splitEntry(line)
		file = path.Join(name, file)
		if fields[0] == submoduleMode {
			if err := r.readSubmodule(ctx, file, fields[2]); err != nil {
				return err
			}
		} else if r.wanted == nil || r.wanted(file) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	temp, err := os.MkdirTemp("", "racelab-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	return r.readFiles(ctx, scratchIndex{repository, filepath.Join(temp, "index")}, name, lines)
}

func (r *commitReader) readSubmodule(ctx context.Context, name, commit string) error {
	if r.into != "" {
		if err := os.MkdirAll(filepath.Join(r.into, name), 0o777); err != nil {
			return err
		}
	}
	lacking := notCheckedOut
	if dir := filepath.Join(r.root, name); isRepository(dir) {
		if _, err := git(ctx, dir, "cat-file", "-e", commit); tool.ExitCode(err) < 0 {
			return r.read(ctx, name, commit)
		}
		lacking = fmt.Sprintf("is a submodule that lacks commit %s; run git fetch in it", commit)
	} else if !exists(dir) {
		lacking = "is a submodule that today's checkout does not have; clone it to that place"
	}
	r.files = append(r.files, committed{name: name, mode: submoduleMode, lacking: lacking})
	return nil
}

func (r *commitReader) readFiles(ctx context.Context, index scratchIndex, dir string, lines []string) error {
	if _, err := index.run(ctx, index.repository, lines, "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	if _, err := index.run(ctx, index.repository, nil, "update-index", "-q", "--refresh"); err != nil {
		return err
	}
	out, err := index.run(ctx, index.repository, nil, "diff-files", "-z", "--name-only")
	if err != nil {
		return err
	}
	differs := map[string]bool{}
	for _, name := range splitNUL(out) {
		differs[name] = true
	}
	// Where git does not trust the disk's modes, only the user's index knows today's.
	staged, err := readIndex(ctx, index.repository)
	if err != nil {
		return err
	}
	var changed []string
	for _, line := range lines {
		fields, name := splitEntry(line)
		today, tracked := staged[name]
		same := !differs[name] && (!tracked || today.mode == fields[0])
		r.files = append(r.files, committed{name: path.Join(dir, name), mode: fields[0], same: same})
		if !same {
			changed = append(changed, name)
		}
	}
	if r.into != "" && len(changed) > 0 {
		_, err = index.run(ctx, filepath.Join(r.into, dir), changed, "checkout-index", "-z", "--stdin")
	}
	return err
}

type scratchIndex struct{ repository, file string }

func (i scratchIndex) run(ctx context.Context, workTree string, input []string, args ...string) (string, error) {
	options := []string{"--work-tree", workTree}
	for _, setting := range []string{"core.sparseCheckout", "core.splitIndex", "core.ignoreStat", "index.sparse", "submodule.recurse"} {
		options = append(options, "-c", setting+"=false")
	}
	cmd := gitCommand(ctx, i.repository, slices.Concat(options, args)...)
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+i.file)
	cmd.Stdin = strings.NewReader(strings.Join(input, "\x00") + "\x00")
	return tool.Output(ctx, cmd)
}

type indexed struct {
	mode   string
	sparse bool // git does not expect it on the disk
}

// readIndex gives the tracked files under dir, by their names from there.
func readIndex(ctx context.Context, dir string) (map[string]indexed, error) {
	out, err := git(ctx, dir, "ls-files", "-z", "-t", "--stage")
	files := map[string]indexed{}
	for _, line := range splitNUL(out) {
		fields, name := splitEntry(line)
		files[name] = indexed{mode: fields[1], sparse: fields[0] == "S"}
	}
	return files, err
}

// splitEntry reads a line of ls-tree or ls-files.
func splitEntry(line string) (fields []string, name string) {
	head, name, _ := strings.Cut(line, "\t")
	return strings.Fields(head), name
}
