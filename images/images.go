// Package images embeds the recipes of the lab's images. Package image builds them.
package images

import "embed"

// Files contains the Dockerfiles, their scripts and the pins.
//
//go:embed *.Dockerfile *.sh tmux.pins
var Files embed.FS
