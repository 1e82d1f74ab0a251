package failure

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnOldSignatureIsAFailureOnlyWordForWord(t *testing.T) {
	seen := Failure{
		Test: "m/a.TestA", Kind: Assertion, Signature: "a_test.go: drained 0 jobs",
		Frames: []Frame{{File: "a_test.go", Line: 3, Func: "TestA", Text: "t.Fatal(n)"}},
	}
	assert.True(t, Same(seen, FromEntry("TestA", "a_test.go: drained 0 jobs")))
	assert.False(t, Same(seen, FromEntry("m/b.TestA", "a_test.go: drained 0 jobs")))
	for _, words := range []string{"a_test.go: drained 2 jobs", "a_test.go: server stopped", ""} {
		assert.False(t, Same(FromEntry("TestA", words), seen), words)
		assert.True(t, MayBeSame(FromEntry("TestA", words), seen), words)
		assert.False(t, MayBeSame(FromEntry("TestB", words), seen), words)
	}
	seen.SharedWords = true
	assert.False(t, Same(seen, FromEntry("TestA", seen.Signature)))
}

func TestAPanicStaysTheSameWhenTheWayToItChanges(t *testing.T) {
	at := func(functions ...string) Failure {
		f := Failure{Test: "TestA", Kind: Panic}
		for _, function := range functions {
			f.Frames = append(f.Frames, Frame{File: "a.go", Func: function, Text: "call()"})
		}
		return f
	}
	assert.True(t, Same(at("put", "TestA"), at("put", "send", "TestA")))
	assert.False(t, Same(at("put", "TestA"), at("get", "TestA")))
}

func TestADataRaceIsOneFailureWhicheverSubtestsRanBesideIt(t *testing.T) {
	reported := func(test string) Failure {
		return Failure{Test: test, Kind: DataRace, Frames: []Frame{{File: "a.go", Line: 3, Func: "Add", Text: "n++"}}}
	}
	beside := func(test string) Failure { return Failure{Test: test, Kind: DataRace, Signature: "race detected"} }
	check := Failure{Test: "TestA/z", Kind: Assertion}

	assert.Equal(t, reported("TestA/x").Key(), reported("TestA/y").Key())
	assert.True(t, Same(reported("TestA/x"), reported("m/a.TestA/y")))
	assert.False(t, Same(reported("TestA/x"), reported("TestB/x")))
	assert.Equal(t, []Failure{reported("TestA"), check, beside("TestB")},
		WithoutBystanders([]Failure{beside("TestA/x"), reported("TestA/y"), check, beside("TestB")}))
	assert.Equal(t, []Failure{reported("TestA/y")}, WithoutBystanders([]Failure{reported("TestA/y")}))
}
