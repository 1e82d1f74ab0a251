package scenario

import "regexp"

// leadingTest finds the test with which a hunt begins a recipe's `about`. Where the command cannot
// select tests, nothing else in the file names it.
var leadingTest = regexp.MustCompile(`^((\S+\.)?(Test[A-Z_\d]|test_)|\S+::)[^\s\[]*`)

// LeadingTest is the test or subtest that a recipe makes fail, or "" if it does not say.
func (s *Scenario) LeadingTest() string { return leadingTest.FindString(s.About) }
