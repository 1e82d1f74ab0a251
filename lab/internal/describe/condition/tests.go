package condition

import (
	"regexp"
	"strconv"
	"strings"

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

// Tests names the tests to run, or none for all that the command selects.
func (c Condition) Tests() []string {
	names, _ := splitTests(c.unless(Test, Plain(Test))) // a canonical value has been parsed before
	return names
}
