package scenario

import (
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/condition"
)

// Expected is what the arm should do under c.
func (a Arm) Expected(c condition.Condition) condition.Expect {
	for _, e := range a.Expect {
		if e.When.Selects(c) {
			return e.Then
		}
	}
	return condition.Expect{Kind: condition.Passes}
}

func (r reader) expectations(n *node) ([]Expectation, error) {
	if n.kind == empty {
		return nil, n.mismatch("passes, fails, any, {at_most: RATE} or {at_least: RATE}")
	}
	all, err := each(r.expectation)(n)
	for i := 1; i < len(all); i++ {
		if len(all[i-1].When) == 0 {
			return nil, n.items[i].errorf("this never applies, since the expectation before it has no `when`")
		}
	}
	return all, err
}

func (r reader) expectation(n *node) (Expectation, error) {
	var e Expectation
	if n.get("when") == nil && n.get("then") == nil {
		err := with(&e.Then, readExpect)(n)
		return e, err
	}
	if err := (keys{"when": with(&e.When, r.matrix), "then": with(&e.Then, readExpect)}).read(n); err != nil {
		return e, err
	}
	if e.Then.Kind == "" {
		return e, n.errorf("`when` needs a `then`")
	}
	return e, nil
}

func readExpect(n *node) (condition.Expect, error) {
	if n.kind != mapping {
		word, err := n.oneOf("expectation", string(condition.Passes), string(condition.Fails), string(condition.Any))
		return condition.Expect{Kind: condition.ExpectKind(word)}, err
	}
	var e condition.Expect
	bounds := keys{string(condition.AtMost): with(&e.Rate, readRate), string(condition.AtLeast): with(&e.Rate, readRate)}
	if err := bounds.read(n); err != nil {
		return e, err
	}
	if len(n.entries) != 1 {
		return e, n.errorf("give one of `at_most` and `at_least`")
	}
	e.Kind = condition.ExpectKind(n.entries[0].word())
	return e, nil
}

func readRate(n *node) (float64, error) {
	text := n.text
	if number, percent := strings.CutSuffix(text, "%"); percent {
		text = strings.TrimSpace(number) + "e-2" // exact, where dividing by 100 would round
	}
	if rate, err := strconv.ParseFloat(text, 64); err == nil && rate >= 0 && rate <= 1 {
		return rate, nil
	}
	return 0, n.mismatch("a rate from 0 to 1, such as 0.05 or 5%")
}
