package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAUserIsFoundAsAnEngineFindsIt(t *testing.T) {
	const passwd = "root:x:0:0::/root:/bin/sh\nbroken\napp:x:7:8::/srv:/bin/sh\n"
	const groups = "app:x:8:\naudio:x:29:other,app\nstaff:x:50:\n"
	for spec, want := range map[string]User{
		"":          {"root", "/root", 0, 0, []int{0}},
		"app":       {"app", "/srv", 7, 8, []int{8, 29}},
		"7":         {"app", "/srv", 7, 8, []int{8, 29}},
		"app:staff": {"app", "/srv", 7, 50, []int{50}},
		"1234":      {"", "", 1234, 0, []int{0}},
		"1234:99":   {"", "", 1234, 99, []int{99}},
	} {
		found, err := FindUser(spec, passwd, groups)
		require.NoError(t, err)
		assert.Equal(t, want, found, spec)
	}
	for _, spec := range []string{"ghost", "app:ghost"} {
		_, err := FindUser(spec, passwd, groups)
		assert.ErrorContains(t, err, "ghost")
	}
}

func TestOnlyAWholeQueryIsAnswered(t *testing.T) {
	const question = "\x01a\x00\x00\x01\x00\x01"
	const query = "id\x01\x00\x00\x01\x00\x00\x00\x00\x00\x01" + question
	answer := noSuchName([]byte(query + "an option"))
	assert.Equal(t, "id\x81\x83\x00\x01\x00\x00\x00\x00\x00\x00"+question, string(answer))
	assert.Nil(t, noSuchName(answer))
	for length := range len(query) {
		assert.Nil(t, noSuchName([]byte(query[:length])))
	}
}
