// Package launch finds a program, and says why one cannot start. The kernel's own answers mislead:
// a missing loader or interpreter is "no such file", said of a file that is there.
package launch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

const (
	mayExecute = 1 // access(2)'s X_OK
	// maxInterpreters is how deep Linux follows scripts that are interpreted by scripts.
	maxInterpreters = 5
)

// Find resolves a program's name as a shell in dir would, with the PATH given.
func Find(name, path, dir string) (string, error) {
	if strings.Contains(name, "/") {
		file := within(dir, name)
		return file, executable(file)
	}
	var unusable error
	for _, entry := range filepath.SplitList(path) {
		file := within(dir, filepath.Join(entry, name))
		err := executable(file)
		if err == nil {
			return file, nil
		}
		if info, statErr := os.Stat(file); unusable == nil && statErr == nil && !info.IsDir() {
			unusable = err
		}
	}
	if unusable != nil {
		return "", unusable
	}
	if info, err := os.Stat(within(dir, name)); err == nil && !info.IsDir() {
		return "", fmt.Errorf("not found on PATH; for the file in the working directory, write ./%s", name)
	}
	switch {
	case strings.Contains(name, "="):
		return "", errors.New("not found on PATH; no shell reads the command, so set a variable with --env")
	case strings.Contains(name, " "):
		return "", errors.New("not found on PATH; no shell splits the command, so give each word as an argument of its own")
	}
	return "", fmt.Errorf("not found on PATH (%s); %s", path, howToGet(name))
}

// builtins are commands that only a shell has.
var builtins = strings.Fields(". : alias cd command eval exec exit export read set source trap type ulimit umask unset wait")

// packages has the Debian package of programs that tests often use, where it has another name.
var packages = map[string]string{
	"kill": "procps", "ps": "procps", "pgrep": "procps", "pkill": "procps", "killall": "psmisc", "fuser": "psmisc",
	"nc": "netcat-openbsd", "ss": "iproute2", "python": "python-is-python3", "pip": "python3-pip", "pytest": "python3-pytest",
	"node": "nodejs", "redis-cli": "redis-tools", "psql": "postgresql-client",
}

func howToGet(name string) string {
	if slices.Contains(builtins, name) {
		return "only a shell has it, so use `shell:` in a scenario, or sh -c"
	}
	hint := fmt.Sprintf("add its Debian package with `package: %s` or --package %[1]s", cmp.Or(packages[name], "NAME"))
	switch name {
	case "kill":
		hint += ", or use the shell's own with `shell:`"
	case "tmux":
		hint = "name a version with `tmux:` or --tmux"
	}
	return hint
}

// within does not clean the path, because link/.. is not the link's own directory.
func within(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + strings.TrimPrefix(name, "./")
}

func executable(file string) error {
	info, err := os.Stat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if target, err := os.Readlink(file); err == nil {
			return fmt.Errorf("%s is a link to %s, which is not found", file, target)
		}
		return fmt.Errorf("%s is not found", file)
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a directory", file)
	case syscall.Access(file, mayExecute) != nil:
		return fmt.Errorf("%s is not executable (its mode is %04o)", file, info.Mode().Perm())
	}
	return nil
}

// Explain gives the cause of an error from starting file in dir.
func Explain(file, path, dir string, execErr error) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("its working directory %s is not found", dir)
	}
	if cause := inspect(file, path, dir, maxInterpreters); cause != nil {
		return cause
	}
	if errors.Is(execErr, syscall.ENOEXEC) {
		return fmt.Errorf("%s is neither a Linux program nor a script with a #! line", file)
	}
	return execErr
}

// Stillborn looks at a program that the kernel started and that then exited badly. It returns the
// cause if none of the program's own code can have run: env or the loader gave up first.
func Stillborn(file, path, dir string) error {
	if head := readHead(file); bytes.HasPrefix(head, []byte("#!")) {
		return inspectScript(file, head, path, dir, maxInterpreters)
	}
	return nil
}

// wrappers only start another program. They exit 126 or 127, with a line of their own, when they cannot.
var wrappers = []string{"env", "timeout", "nice", "nohup", "stdbuf", "setsid", "taskset"}

// Complaint returns a refusal by the dynamic loader to run the program called name, or by a wrapper to
// run its command, if the program's output begins with one.
func Complaint(name string, exit int, output []byte) error {
	line, _, _ := bytes.Cut(output, []byte("\n"))
	rest, named := bytes.CutPrefix(line, []byte(name+": "))
	glibc := named && (bytes.HasPrefix(rest, []byte("error while loading shared libraries")) ||
		bytes.Contains(rest, []byte("' not found (required by ")))
	musl := bytes.HasPrefix(line, []byte("Error loading shared library ")) && bytes.HasSuffix(line, []byte(filepath.Base(name)+")"))
	if glibc || musl {
		return fmt.Errorf("the image lacks a library that it needs: %s", line)
	}
	if wrapper := filepath.Base(name); slices.Contains(wrappers, wrapper) && (exit == 126 || exit == 127) && (named || bytes.HasPrefix(line, []byte(wrapper+": "))) {
		return fmt.Errorf("its command cannot start: %s", line)
	}
	return nil
}

// readHead reads as much of a file as the kernel does to tell its format.
func readHead(file string) []byte {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	head := make([]byte, 256)
	n, _ := io.ReadFull(f, head)
	return head[:n]
}

func inspect(file, path, dir string, depth int) error {
	if err := executable(file); err != nil {
		return err
	}
	head := readHead(file)
	switch text := string(head); {
	case strings.HasPrefix(text, "#!") && depth > 0:
		return inspectScript(file, head, path, dir, depth)
	case strings.HasPrefix(text, "\xef\xbb\xbf#!"):
		return fmt.Errorf("%s has a byte order mark before its #! line; save it without one", file)
	case strings.HasPrefix(text, "\x7fELF") && len(head) >= 64:
		return inspectELF(file, head)
	case strings.HasPrefix(text, "\xcf\xfa\xed\xfe"), strings.HasPrefix(text, "\xca\xfe\xba\xbe"):
		return fmt.Errorf("%s has the wrong architecture: it is built for macOS, and the container is linux/%s", file, runtime.GOARCH)
	case strings.HasPrefix(text, "MZ"):
		return fmt.Errorf("%s has the wrong architecture: it is built for Windows, and the container is linux/%s", file, runtime.GOARCH)
	}
	return nil
}

func inspectScript(file string, head []byte, path, dir string, depth int) error {
	line, _, _ := strings.Cut(string(head[2:]), "\n")
	words := strings.Fields(line)
	if len(words) == 0 {
		return fmt.Errorf("the #! line of %s names no interpreter", file)
	}
	interpreter, base := within(dir, words[0]), filepath.Base(words[0])
	// Perl and Ruby read their own options from the line, and overlook a carriage return there.
	forgiving := len(words) > 1 && (strings.HasPrefix(base, "perl") || strings.HasPrefix(base, "ruby") || words[1] == "-S")
	if strings.HasSuffix(line, "\r") && !forgiving {
		return fmt.Errorf("the #! line of %s ends in a carriage return (CRLF), which breaks the call of its interpreter; save it with LF line endings", file)
	}
	if err := inspect(interpreter, path, dir, depth-1); err != nil {
		return fmt.Errorf("the interpreter of %s cannot start: %w", file, err)
	}
	if name := envProgram(words); name != "" {
		found, err := Find(name, path, dir)
		if err == nil {
			err = inspect(found, path, dir, depth-1)
		}
		if err != nil {
			return fmt.Errorf("the interpreter of %s, %s, cannot start: %w", file, name, err)
		}
	}
	return nil
}

// envProgram is the program that a #! line asks env for, or "" when the line is not that simple.
func envProgram(words []string) string {
	if filepath.Base(words[0]) != "env" || len(words) < 2 {
		return ""
	}
	// Without -S, env gets the rest of the line as one word.
	name := strings.Join(words[1:], " ")
	if words[1] == "-S" && len(words) > 2 {
		name = words[2]
	}
	if strings.HasPrefix(name, "-") || strings.ContainsAny(name, `=$"'\`) {
		return ""
	}
	return name
}

// The ELF header is read by hand, because debug/elf would slow the start of every shim.
var machines = map[uint16]string{3: "386", 21: "ppc64", 22: "s390x", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64"}

func inspectELF(file string, head []byte) error {
	const class64, bigEndian, loaderSegment = 2, 2, 3
	var order binary.ByteOrder = binary.LittleEndian
	if head[5] == bigEndian {
		order = binary.BigEndian
	}
	machine := order.Uint16(head[18:])
	arch, known := machines[machine]
	if !known {
		arch = fmt.Sprintf("ELF machine %d", machine)
	}
	if arch != runtime.GOARCH {
		return fmt.Errorf("%s has the wrong architecture: it is built for %s, and the container is %s", file, arch, runtime.GOARCH)
	}
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	table, size, count := int64(order.Uint64(head[32:])), int64(order.Uint16(head[54:])), int64(order.Uint16(head[56:]))
	segment := make([]byte, 56)
	for i := int64(0); head[4] == class64 && i < count; i++ {
		if _, err := f.ReadAt(segment, table+i*size); err != nil {
			return fmt.Errorf("%s is cut short: %w", file, err)
		}
		if order.Uint32(segment) != loaderSegment {
			continue
		}
		name := make([]byte, min(order.Uint64(segment[32:]), 4096))
		n, _ := f.ReadAt(name, int64(order.Uint64(segment[8:])))
		loader := strings.TrimRight(string(name[:n]), "\x00")
		if executable(loader) != nil {
			return fmt.Errorf("%s needs the loader %s, which the image lacks; link it statically, or use an image with its C library", file, loader)
		}
	}
	return nil
}
