package store

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
)

// The files of a run's directory.
const (
	ManifestFile   = "manifest.json"
	CellsFile      = "cells.jsonl"
	ContainersFile = "containers.jsonl"
	BlocksFile     = "blocks.jsonl"
	TrialsFile     = "trials.jsonl"
	OutputDir      = "output"
	LockFile       = "live.lock"
)

// WriteFile stores v as JSON. A reader sees the old file or the new one, never a part.
func WriteFile(path string, v any) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	// What could not be read back is not written.
	if err := bounded.JSON.Check(path, int64(len(text))+1); err != nil {
		return err
	}
	return renameio.WriteFile(path, append(text, '\n'), 0o644)
}

// ReadFile reads a JSON file whose format this racelab knows.
func ReadFile(path string, v any) error {
	text, err := bounded.ReadFile(path, bounded.JSON)
	if err != nil {
		return err
	}
	// A baseline is committed, so it may have been through an editor.
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return fault.Inputf("%s: %w", path, err)
	}
	// The format comes first, because a newer file need not fit v.
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return fault.Inputf("%s: the file is damaged, or is not a racelab file: %w", withLine(path, text, err), inPlainWords(err))
	}
	if head.Format < 1 {
		return fault.Inputf("%s is not a racelab file: it has no `format`", path)
	}
	if head.Format > Format {
		return fault.Inputf("%s has format %d, and this racelab reads up to format %d; upgrade racelab", path, head.Format, Format)
	}
	if err := json.Unmarshal(text, v); err != nil {
		return fault.Inputf("%s: %w", withLine(path, text, err), inPlainWords(err))
	}
	return nil
}

// inPlainWords says of a value of the wrong type which key has it, and what that takes.
func inPlainWords(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return err
	case mismatch.Field == "":
		return fmt.Errorf("want %s in the file", jsonKind(mismatch.Type))
	}
	return fmt.Errorf("want %s in `%s`", jsonKind(mismatch.Type), mismatch.Field)
}

func jsonKind(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "text in quotes"
	case t.Kind() == reflect.Pointer:
		return jsonKind(t.Elem())
	case zero.CanInt() || zero.CanUint():
		return "a whole number"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list"
	}
	return "an object"
}

// withLine adds to a path the line at which its JSON went wrong, where the error has that.
func withLine(path string, text []byte, err error) string {
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = mismatch.Offset
	}
	if offset == 0 {
		return path
	}
	// The offset is just past the byte at fault, which can be a line's end.
	return fmt.Sprintf("%s:%d", path, 1+bytes.Count(text[:offset-1], []byte("\n")))
}

// ReadFile reads a file that the run's method keeps in the run's directory. The error can be fs.ErrNotExist.
func (r *Run) ReadFile(name string, v any) error { return ReadFile(filepath.Join(r.Dir, name), v) }

// WriteFile keeps a file of a method's own in the run's directory. V needs a `format` field, set to Format.
func (w *Writer) WriteFile(name string, v any) error { return WriteFile(filepath.Join(w.dir, name), v) }
