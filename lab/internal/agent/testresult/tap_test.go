package testresult

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAHashEndsANameOnlyBeforeADirectiveOrATime(t *testing.T) {
	assert.Equal(t, []string{
		"fail issue #12 stays", "pass issue #13 stays", "pass Pool#put", "fail page#skip-link",
		"pass fix # 3", "fail a # SKIP", "pass test 10", "fail slow",
	}, verdicts(Read(`TAP version 13
not ok 1 - issue #12 stays
ok 2 - issue #13 stays
ok 3 - Pool#put
not ok 4 - page#skip-link
ok 5 - fix # 3 # time=1.5ms
not ok 6 - a \# SKIP
not ok 7 - issue #14 # TODO later
ok 8 - issue #15 #skipped
ok 9 # SKIP
ok 10 # a comment
not ok 11 slow # timeout after 2s
`).Tests))
	assert.Equal(t, []string{"fail issue # 12", "pass issue # 13"},
		verdicts(Read("✖ issue # 12 (1.5ms)\n✔ issue # 13 (2ms)\n✖ issue # 14 (1ms) # TODO\nℹ tests 3\n").Tests))
}
