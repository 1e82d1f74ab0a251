package trial

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// mostPythonPackages keeps a large environment from swelling every container's record.
const mostPythonPackages = 40

var (
	// runtimePackage matches the packages that every report of a bug should name.
	runtimePackage = regexp.MustCompile(`^(bash|dash|busybox|libc6|musl|tmux|python3|nodejs|ruby|php|openjdk-?\d+-jre-headless|erlang-base)$`)
	// runtimeVariable matches how the official images of languages give their versions.
	runtimeVariable = regexp.MustCompile(`^(PYTHON|NODE|RUBY|PHP|JAVA|RUST|GOLANG|DOTNET|ELIXIR)_VERSION=(.+)`)
	systemName      = regexp.MustCompile(`(?m)^PRETTY_NAME="?([^"\n]+)`)
	// The first is dpkg's, and the second apk's.
	packageLists = []struct{ file, name, version string }{{"var/lib/dpkg/status", "Package: ", "Version: "}, {"lib/apk/db/installed", "P:", "V:"}}
	pythonHomes  = []string{"usr/local/lib", "opt/*/lib", "work/*/lib", "home/*/.local/lib"}
)

// versions names an image's system, its runtimes, the packages that were asked for and those from pip, each with
// its version. It only reads files, so that no program of the image runs unasked.
func versions(root fs.FS, imageEnv, asked []string) (found []string) {
	release, _ := fs.ReadFile(root, "etc/os-release") // an image need have none of these files
	if name := systemName.FindSubmatch(release); name != nil {
		found = append(found, string(name[1]))
	}
	for _, entry := range imageEnv {
		if match := runtimeVariable.FindStringSubmatch(entry); match != nil {
			found = append(found, strings.ToLower(match[1])+" "+match[2])
		}
	}
	isAsked := func(name string) bool {
		return slices.ContainsFunc(asked, func(wanted string) bool {
			rest, is := strings.CutPrefix(wanted, name)
			return is && (rest == "" || strings.ContainsAny(rest[:1], ":=/"))
		})
	}
	for _, list := range packageLists {
		text, _ := fs.ReadFile(root, list.file)
		name := ""
		for line := range strings.SplitSeq(string(text), "\n") {
			if next, is := strings.CutPrefix(line, list.name); is {
				name = next
			} else if version, is := strings.CutPrefix(line, list.version); is && (runtimePackage.MatchString(name) || isAsked(name)) {
				found = append(found, name+" "+version)
			}
		}
	}
	return append(found, pythonPackages(root)...)
}

func pythonPackages(root fs.FS) (found []string) {
	for _, home := range pythonHomes {
		installed, _ := fs.Glob(root, home+"/python3*/*-packages/*.dist-info") // the pattern is valid
		for _, dir := range installed {
			found = append(found, strings.Replace(strings.TrimSuffix(path.Base(dir), ".dist-info"), "-", " ", 1))
		}
	}
	// The test runner and its plugins come first.
	isRunner := func(name string) bool { return strings.HasPrefix(name, "pytest") }
	runner := slices.DeleteFunc(slices.Clone(found), func(name string) bool { return !isRunner(name) })
	found = slices.Concat(runner, slices.DeleteFunc(found, isRunner))
	return found[:min(len(found), mostPythonPackages)]
}
