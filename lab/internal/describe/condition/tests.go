package condition

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
)

var testWord = regexp.MustCompile(`"(\\.|[^"\\])*"|\S+`)

// TestList is the value of the test axis that runs these tests together: their names, with spaces
// between. An awkward name is quoted, and no value has a comma, since that ends one.
func TestList(names ...string) string {
	words := make([]string, len(names))
	for i, name := range names {
		if words[i] = strings.ReplaceAll(strconv.Quote(name), ",", `\x2c`); !strings.ContainsAny(words[i], ` \`) {
			words[i] = name
		}
	}
	return strings.Join(words, " ")
}

func splitTests(text string) ([]string, error) {
	names := testWord.FindAllString(text, -1)
	for i, name := range names {
		if strings.HasPrefix(name, `"`) {
			var err error
			if names[i], err = strconv.Unquote(name); err != nil {
				return nil, fault.Inputf("test %s: want names with spaces between, and double quotes around one that has a space", text)
			}
		}
	}
	return names, nil
}

// Tests names the tests to run, or none for all that the command selects. A pinned order overrules the test axis.
func (c Condition) Tests() []string {
	list := c.unless(Test, Plain(Test))
	if order, pinned := wire.FindPin(c.Pins(), pin.Order); pinned {
		list = order.Value
	}
	return TestsIn(list)
}

// TestsIn reads what TestList wrote.
func TestsIn(list string) []string {
	names, _ := splitTests(list) // a canonical value has been parsed before
	return names
}
