package testkind_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/testkind"
)

func TestAPatternIsMissingOnlyTheTestsThatItNames(t *testing.T) {
	for pattern, want := range map[string][]string{
		"TestOpen":                  nil,
		"TestOp":                    nil,
		"Test|Example":              nil,
		"TestGone.*|Close":          nil,
		"TestOpen/TestGone":         nil,
		"^Test(Open|Gone)$":         {"TestGone"},
		"^(TestÜber|TestOpen)$":     {"TestÜber"},
		"TestOpen/a|TestGone/b":     {"TestGone"},
		"TestGone|TestGone/b|Close": {"TestGone"},
	} {
		assert.Equal(t, want, testkind.Unmatched([]string{"TestOther", "-test.run=" + pattern}, []string{"m/db.TestOpen"}), pattern)
	}
}
