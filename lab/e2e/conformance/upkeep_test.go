//go:build conformance

package conformance_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/e2e/user"
)

var disposable = flag.Bool("disposable", false, "nobody else uses the engine, so all of racelab's images may be removed")

// This file's name puts it last, so that no later test has to load the images again.
func TestImagesAreListedSavedRemovedAndLoaded(t *testing.T) {
	if !*disposable {
		t.Skip("it removes all of racelab's images; allow that with -disposable")
	}
	w := user.DockerWorkspace(t)
	names := []string{"racelab:packages-0000000000000001", "racelab:packages-0000000000000002"}
	w.Write("empty.tar", strings.Repeat("\x00", 1024))
	for _, name := range names {
		ask(w, "import", "--message", name, "empty.tar", name)
	}
	// Podman puts a registry before each name.
	const both = `(?m)^\S*racelab:packages-0+[12]\b.*\n\S*racelab:packages-0+[12]\b`
	assert.Regexp(t, both, w.Racelab("images").Exits(0).Stdout)
	w.Racelab(append([]string{"images", "save", "images.tar"}, names...)...).Exits(0)

	loaded = false
	cleaned := w.Racelab("clean", "--images").Exits(0).Stdout
	assert.Contains(t, cleaned, "no abandoned containers")
	assert.Contains(t, cleaned, names[0])
	assert.Contains(t, w.Racelab("images").Exits(0).Stdout, "No images yet")
	assert.NotContains(t, ask(w, "images"), "racelab ")

	assert.Regexp(t, both, w.Racelab("images", "load", "images.tar").Exits(0).Stdout)
	assert.Regexp(t, both, w.Racelab("images", "save", "all.tar").Exits(0).Stdout)
}
