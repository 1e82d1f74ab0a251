package condition

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/images"
	"github.com/racelab/racelab/lab/internal/fault"
)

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
