package process

import (
	"bytes"
	"io"
	"os"
)

// IsGo tells whether a file is a program that Go's linker made. Its build id is an ELF note near the start.
func IsGo(file string) bool {
	const noteWithin, buildIDNote = 32 << 10, "\x04\x00\x00\x00Go\x00\x00"
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, noteWithin)) // what cannot be read is not Go
	return bytes.HasPrefix(head, []byte("\x7fELF")) && bytes.Contains(head, []byte(buildIDNote))
}
