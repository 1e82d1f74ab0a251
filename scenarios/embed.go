// Package scenarios embeds the built-in races and shims in racelab. It is not an API.
package scenarios

import "embed"

// Files contains the scenarios, the shims, and the source of the programs that the scenarios build.
//
//go:embed *.yaml shims supervisor
var Files embed.FS

// Schema is the JSON Schema of a scenario file, for editors.
//
//go:embed scenario.schema.json
var Schema string
