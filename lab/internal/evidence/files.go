package evidence

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/store"
)

// secretName matches the files in which credentials are usually kept.
var secretName = regexp.MustCompile(`^(\.env(\..*)?|\.netrc|\.npmrc|\.pypirc|\.git-credentials|credentials(\.json)?|id_(rsa|ecdsa|ed25519)|.*\.(pem|key|p12))$`)

// listFiles notes what a subject put in the store.
func (b *bundle) listFiles(archives store.Archives, subject store.Subject) error {
	for _, source := range slices.Sorted(maps.Keys(subject.ToolSources)) {
		b.list(b.filter.Homes(source) + " (all of this tmux source)")
	}
	if hash := subject.Programs; hash != "" && b.programs[hash].builds == nil {
		b.programs[hash] = programs{map[string]store.Build{}, map[string]string{}, new(wire.Table)}
		if err := eachEntry(archives.Path(hash), func(header *tar.Header, content []byte) error {
			return b.addProgram(b.programs[hash], header.Name, content)
		}); err != nil {
			return err
		}
	}
	if above := subject.Above; above != nil {
		up, _ := filepath.Rel(above.Place, above.Dir) // both are from one root
		if err := b.listArchive(archives, above.Files, up); err != nil {
			return err
		}
	}
	return b.listArchive(archives, subject.Files, "")
}

func (b *bundle) listArchive(archives store.Archives, hash, dir string) error {
	if hash == "" || b.listed[hash] {
		return nil
	}
	b.listed[hash] = true
	return eachEntry(archives.Path(hash), func(header *tar.Header, content []byte) error {
		if name := path.Join(dir, header.Name); header.Typeflag != tar.TypeDir {
			b.list(name)
			b.inspect(name, string(content)+"\n"+header.Linkname+"\n"+header.Name)
		}
		return nil
	})
}

func (b *bundle) list(name string) {
	if !b.listed[name] {
		b.listed[name], b.UserFiles = true, append(b.UserFiles, name)
	}
}

func eachEntry(archive string, visit func(*tar.Header, []byte) error) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	for entries := tar.NewReader(file); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var content []byte
		if err == nil {
			err = bounded.Packed.Check(header.Name, header.Size)
		}
		if err == nil {
			content, err = io.ReadAll(entries)
		}
		if err == nil {
			err = visit(header, content)
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", archive, err)
		}
	}
}

// inspect only points out what is private in a file, since a changed file would be another experiment.
func (b *bundle) inspect(name, text string) {
	var found []string
	for _, key := range b.filter.In(text) {
		found = append(found, "contains the value of "+key)
	}
	if b.filter.NamesOwnHome(text) {
		found = append(found, "names your home directory")
	}
	// A short name is in any binary by chance.
	if !strings.Contains(text, "\x00") && b.filter.NamesHost(text) {
		found = append(found, "has this host's name in it")
	}
	if secretName.MatchString(path.Base(name)) {
		found = append(found, "is named like a file of credentials")
	}
	if len(found) > 0 {
		b.warn("your file %q %s, and is packed as it is; to leave it out, list it in .racelabignore and run again", name, strings.Join(found, " and "))
	}
}
