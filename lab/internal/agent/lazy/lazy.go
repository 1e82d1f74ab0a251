// Package lazy compiles regular expressions at their first use. The agent also starts as every shim
// and busy process, where compiling them all would add milliseconds to what is being measured.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is regexp.MustCompile, put off.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
