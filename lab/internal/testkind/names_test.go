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

func TestASubtestThatAPatternNamesMustExistToo(t *testing.T) {
	for pattern, want := range map[string][]string{
		"TestA/(one|gone)":     {"TestA/gone"},
		"^TestA$/^(one|gone)$": {"TestA/gone"},
		"TestA/gone|TestB":     {"TestA/gone"},
		"Test(A|B)/one":        nil,
		"TestA/o.e|TestB/":     nil,
	} {
		args := []string{"-test.run=" + pattern}
		assert.Equal(t, want, testkind.UnmatchedWithSubtests(args, []string{"TestA", "TestA/one", "TestB"}), pattern)
		assert.Empty(t, testkind.Unmatched(args, []string{"TestA", "TestB"}), pattern)
	}
}
