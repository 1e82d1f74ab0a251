package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestShardsMustBeKnownToShareABuild(t *testing.T) {
	at := func(name, commit string, id Identity) Subject {
		return Subject{Name: name, Files: "files of " + commit, Revision: &Revision{Commit: commit}, Identity: id}
	}
	var released Identity
	tonight := Identity{Scenario: "s", Linked: "1"}
	a, b := at("a", "c1", tonight), at("b", "c1", tonight)
	for name, c := range map[string]struct {
		ours, theirs []Subject
		want         string
	}{
		"one build":             {[]Subject{a, b}, []Subject{a, b}, ""},
		"the baseline's beside": {[]Subject{a, at("a", "c0", released)}, []Subject{a}, ""},
		"a commit elsewhere":    {[]Subject{a}, []Subject{at("a", "c2", tonight)}, ""},
		"a sibling package":     {[]Subject{a}, []Subject{at("a", "c1", Identity{Scenario: "s", Linked: "2"})}, string(InLinked)},
		"a private value":       {[]Subject{a}, []Subject{at("a", "c1", Identity{Scenario: "s", Linked: "1", Given: "x"})}, string(InGiven)},
		"one is unknown":        {[]Subject{a}, []Subject{at("a", "c1", released)}, string(InUnknown)},
		"b no longer builds":    {[]Subject{a, b}, []Subject{at("a", "c2", tonight)}, "commits c1 and c2"},
		"released, one commit":  {[]Subject{at("a", "c1", released)}, []Subject{at("b", "c1", released)}, ""},
		"released, two commits": {[]Subject{at("a", "c1", released)}, []Subject{at("b", "c2", released)}, "commits c1 and c2"},
	} {
		why := whyNotOneBuild(Manifest{Subjects: c.ours}, Manifest{Subjects: c.theirs})
		assert.Equal(t, c.want == "", why == "", "%s: %s", name, why)
		assert.Contains(t, why, c.want, name)
	}
}
