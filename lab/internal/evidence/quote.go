package evidence

import (
	"regexp"

	"github.com/racelab/racelab/lab/internal/backend/docker/image"
)

var unprintable = regexp.MustCompile(`[\p{C}\p{Zl}\p{Zp}]`)

func quote(words ...string) string { return image.Quote(words...) }

// label makes text fit for a comment or a line of output.
func label(text string) string { return unprintable.ReplaceAllString(text, " ") }
