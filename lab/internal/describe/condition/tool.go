package condition

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/images"
	"github.com/racelab/racelab/lab/internal/fault"
)

// A tool is a program that the lab builds at a pinned version, or from a source, and puts first on PATH.
// tmux is the only one. Beyond this file, only the image builder and the agent know what it is.

// IsTool tells whether the axis picks a tool's version. Such an axis has no value that means "without".
func (a Axis) IsTool() bool { return a == Tmux }

// ToolSource is the path of the tarball or checkout that c builds its tool from, or "".
func (c Condition) ToolSource() string {
	if path := c.Tmux(); path != "" && IsPath(Tmux, path) {
		return path
	}
	return ""
}

// ImageKey is equal for conditions under which one subject has one image.
func (c Condition) ImageKey() string { return c.Image() + " " + c.Tmux() }

// SystemTmux is the distribution's own package.
const SystemTmux = "system"

var version = regexp.MustCompile(`^v?\d+(\.\d+)*[A-Za-z]?(-rc\d*)?$`)

// TmuxVersions lists the pinned versions of tmux.
func TmuxVersions() []string {
	pins, _ := images.Files.ReadFile("tmux.pins") // embedded
	var versions []string
	for line := range strings.Lines(string(pins)) {
		if first, _, _ := strings.Cut(line, " "); version.MatchString(first) {
			versions = append(versions, first)
		}
	}
	return slices.Compact(versions)
}

func parseTmux(text string) (string, error) {
	if known := TmuxVersions(); version.MatchString(text) && !slices.Contains(known, text) {
		return "", fault.Inputf("unknown tmux version %s; choose from %s or %s, or give the path of a source tarball or checkout",
			text, strings.Join(known, ", "), SystemTmux)
	}
	return text, nil
}

// IsPath tells whether a value names a file or directory: a tmux source, or a shim of the user's.
func IsPath(axis Axis, value string) bool {
	switch axis {
	case Tmux:
		return value != none && value != SystemTmux && !version.MatchString(value)
	case Shim:
		return strings.ContainsAny(value, "./")
	default:
		return false
	}
}

// cleanPath keeps a leading ./ only where the rest would be taken for a name.
func cleanPath(axis Axis, text string) string {
	if strings.HasPrefix(text, "$") { // a leading .. must not cancel $PWD
		return text
	}
	cleaned := path.Clean(text)
	if !IsPath(axis, cleaned) {
		return "./" + cleaned
	}
	return cleaned
}
