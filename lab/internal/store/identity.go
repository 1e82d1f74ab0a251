package store

import (
	"slices"

	"github.com/dustin/go-humanize/english"
)

// Identity has a digest of each thing that went into a build. Equal inputs give equal digests in any
// directory and on any machine. It can be committed: it has no private value, and no quick test for one.
type Identity struct {
	Files    string `json:"files,omitempty"`    // names, contents and the owner's permissions in the copy
	Linked   string `json:"linked,omitempty"`   // every source file and module that Go compiled, wherever it lies
	Compiler string `json:"compiler,omitempty"` // Go's version, its target and its settings
	Scenario string `json:"scenario"`           // all arms' steps, the setup, packages, limits and public variables
	Tools    string `json:"tools,omitempty"`    // the images, tools and shims that the matrix names
	Images   string `json:"images,omitempty"`   // what the user's own images contain; older runs lack it
	Given    string `json:"given,omitempty"`    // private variables that were given a value
	Passed   string `json:"passed,omitempty"`   // private variables that took the host's value
}

// Difference is a way in which two builds differ, in words that can follow "they differ in".
type Difference string

// There is one for each field of an Identity.
const (
	InFiles    Difference = "the copied files"
	InLinked   Difference = "the compiled sources"
	InCompiler Difference = "Go's version or settings"
	InScenario Difference = "the scenario"
	InTools    Difference = "the images, tools or shims"
	InImages   Difference = "what the images contain"
	InGiven    Difference = "the values given to private variables"
	InPassed   Difference = "the values of variables passed on from the host"
	// InUnknown stands alone, where either build has no identity.
	InUnknown Difference = "ways that an older racelab did not record"
)

// Differences is empty only for builds that are known to be the same.
type Differences []Difference

// Differences says how another subject's build differs from this one's.
func (s Subject) Differences(other Subject) Differences {
	return s.Identity.Differences(other.Identity)
}

// Differences compares two identities, of which either can be the zero one.
func (a Identity) Differences(b Identity) (found Differences) {
	if !a.Known() || !b.Known() {
		return Differences{InUnknown}
	}
	for _, part := range []struct {
		differs bool
		Difference
	}{
		{a.Files != b.Files, InFiles}, {a.Linked != b.Linked, InLinked}, {a.Compiler != b.Compiler, InCompiler},
		{a.Scenario != b.Scenario, InScenario}, {a.Tools != b.Tools, InTools},
		{a.Tools == b.Tools && a.Images != b.Images && a.Images != "" && b.Images != "", InImages},
		{a.Given != b.Given, InGiven}, {a.Passed != b.Passed, InPassed},
	} {
		if part.differs {
			found = append(found, part.Difference)
		}
	}
	return found
}

// Known is false for a subject that was stored before builds had an identity.
func (a Identity) Known() bool { return a.Scenario != "" }

// SameBuild tells whether everything that went into two subjects is known to be the same.
func (s Subject) SameBuild(other Subject) bool { return len(s.Differences(other)) == 0 }

// SameCode tells whether the copied files and the compiled sources are known to be the same.
func (s Subject) SameCode(other Subject) bool { return s.Differences(other).None(InFiles, InLinked) }

// None tells whether the builds are known to differ in none of these ways.
func (d Differences) None(ways ...Difference) bool {
	return !slices.ContainsFunc(d, func(way Difference) bool { return way == InUnknown || slices.Contains(ways, way) })
}

func (d Differences) String() string {
	var words []string
	for _, way := range d {
		words = append(words, string(way))
	}
	return english.OxfordWordSeries(words, "and")
}
