package source

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
)

// Digest is a hash of a set of named things, whatever their order. Its zero value is the empty set.
type Digest struct{ lines map[string]bool }

// Add adds a thing by its value.
func (d *Digest) Add(name, value string) {
	if d.lines == nil {
		d.lines = map[string]bool{}
	}
	d.lines[fmt.Sprintf("%q %q\n", name, value)] = true
}

// AddFile adds a thing by the content of a file.
func (d *Digest) AddFile(name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	d.Add(name, fmt.Sprintf("%x", sum.Sum(nil)))
	return err
}

// String is "" for the empty set. Baselines contain these, so the way that they are made cannot change.
func (d *Digest) String() string {
	if len(d.lines) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, line := range slices.Sorted(maps.Keys(d.lines)) {
		sum.Write([]byte(line))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}
