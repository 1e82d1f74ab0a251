package source

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source/tool"
)

var (
	crlfHeader  = regexp.MustCompile(`(?m)^(\+\+\+ |diff --git ).*\r$`)
	gitHeader   = regexp.MustCompile(`(?m)^diff --git `)
	sidePrefix  = regexp.MustCompile(`(?m)^(--- "?a/|\+\+\+ "?b/|diff --git "?a/)`)
	contentLine = regexp.MustCompile(`(?m)^[-+ ].*$`)
	fileHeader  = regexp.MustCompile(`^(---|\+\+\+) `)
)

// applyPatch applies a file from git diff, git format-patch or diff -u. Its paths may start at the
// repository's root or at dir, with or without a leading a/ and b/. Its lines must match exactly.
func applyPatch(ctx context.Context, file, root, dir string) error {
	text, err := readText(file, bounded.Patch)
	if err != nil {
		return fault.Inputf("cannot read the patch: %w", err)
	}
	if crlfHeader.MatchString(text) {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	starts, strips := slices.Compact([]string{dir, root}), []string{"-p0", "-p1"}
	if gitHeader.MatchString(text) {
		slices.Reverse(starts)
	}
	if sidePrefix.MatchString(text) {
		strips = []string{"-p1"}
	}
	var cause error
	for _, text := range []string{text, forCRLFFiles(text)} {
		for _, start := range starts {
			for _, strip := range strips {
				cmd := gitCommand(ctx, start, "apply", strip, "--whitespace=nowarn", "--no-ignore-whitespace")
				// Inside a repository, git apply skips paths outside its directory in silence.
				cmd.Env = append(cmd.Env, "GIT_DIR="+os.DevNull)
				cmd.Stdin = strings.NewReader(text)
				_, err := tool.Output(ctx, cmd)
				if tool.ExitCode(err) < 0 {
					return err
				}
				if cause == nil || missedFile(cause) && !missedFile(err) {
					cause = err
				}
			}
		}
	}
	return fault.Inputf("%s does not apply: %w", file, cause)
}

// missedFile tells an attempt from the wrong directory from one that found the file and failed there.
func missedFile(err error) bool { return strings.Contains(err.Error(), "No such file") }

func forCRLFFiles(patch string) string {
	return contentLine.ReplaceAllStringFunc(patch, func(line string) string {
		if fileHeader.MatchString(line) {
			return line
		}
		return strings.TrimSuffix(line, "\r") + "\r"
	})
}
