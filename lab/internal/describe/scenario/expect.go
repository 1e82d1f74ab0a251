package scenario

import "github.com/racelab/racelab/lab/internal/describe/condition"

// Expected is what the arm should do under c.
func (a Arm) Expected(c condition.Condition) condition.Expect {
	for _, e := range a.Expect {
		if e.When.Selects(c) {
			return e.Then
		}
	}
	return condition.Expect{Kind: condition.Passes}
}

func (r reader) expectations(n *node) []Expectation {
	n.require(n.kind != empty, "passes, fails, any, {at_most: RATE} or {at_least: RATE}")
	all := each(r.expectation)(n)
	for i := 1; i < len(all); i++ {
		if len(all[i-1].When) == 0 {
			n.items[i].failf("this never applies, since the expectation before it has no `when`")
		}
	}
	return all
}

func (r reader) expectation(n *node) (e Expectation) {
	if n.get("when") == nil && n.get("then") == nil {
		return Expectation{Then: readExpect(n)}
	}
	keys{"when": with(&e.When, r.matrix), "then": with(&e.Then, readExpect)}.read(n)
	if e.Then.Kind == "" {
		n.failf("`when` needs a `then`")
	}
	return e
}

func readExpect(n *node) (e condition.Expect) {
	if n.kind != mapping {
		e.Kind = condition.ExpectKind(n.oneOf("expectation", string(condition.Passes), string(condition.Fails), string(condition.Any)))
		return e
	}
	keys{string(condition.AtMost): with(&e.Rate, readRate), string(condition.AtLeast): with(&e.Rate, readRate)}.read(n)
	if len(n.entries) != 1 {
		n.failf("give one of `at_most` and `at_least`")
	}
	e.Kind = condition.ExpectKind(n.entries[0].word())
	return e
}

func readRate(n *node) float64 {
	rate, ok := condition.ParseRate(n.text)
	n.require(ok, "a rate from 0 to 1, such as 0.05 or 5%")
	return rate
}
