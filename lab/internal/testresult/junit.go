package testresult

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxJUnitBytes limits the JUnit files of one trial, together.
const MaxJUnitBytes = 16 << 20

type junitCase struct {
	Name      string         `xml:"name,attr"`
	Class     string         `xml:"classname,attr"`
	Failures  []junitFailure `xml:"failure"`
	Errors    []junitFailure `xml:"error"`
	Skipped   *struct{}      `xml:"skipped"`
	Flaky     []junitFailure `xml:"flakyFailure"`
	FlakyErrs []junitFailure `xml:"flakyError"`
	Reruns    []junitFailure `xml:"rerunFailure"`
	RerunErrs []junitFailure `xml:"rerunError"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Body    string `xml:",chardata"`
	Stack   string `xml:"stackTrace"`
}

func (f junitFailure) text() string {
	body := strings.TrimSpace(f.Body + f.Stack)
	if strings.Contains(body, f.Message) {
		return body
	}
	return strings.TrimSpace(f.Message + "\n" + body)
}

// FromJUnit reads the JUnit files of one trial. A test's name is CLASSNAME.NAME.
func FromJUnit(files [][]byte) ([]Test, error) {
	size := 0
	for _, file := range files {
		size += len(file)
	}
	if size > MaxJUnitBytes {
		return nil, fmt.Errorf("the JUnit files have %d bytes, over the limit of %d MiB", size, MaxJUnitBytes>>20)
	}
	results := junitResults{index: map[string]int{}}
	for _, file := range files {
		if err := results.readFile(file); err != nil {
			return nil, fmt.Errorf("not JUnit XML: %w", err)
		}
	}
	return results.tests, nil
}

type junitResults struct {
	tests []Test
	index map[string]int
	// Of the suite being read:
	seen map[string]bool
}

func (r *junitResults) readFile(file []byte) error {
	decoder := xml.NewDecoder(transform.NewReader(bytes.NewReader(file), unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return input, nil // or the declaration could not have been read
		}
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	hasSuite, pytest := false, false
	r.seen = map[string]bool{}
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && hasSuite {
			return nil
		} else if errors.Is(err, io.EOF) {
			return errors.New("it has no testsuite element")
		} else if err != nil {
			return err
		}
		element, ok := token.(xml.StartElement)
		if !ok {
			continue
		}
		switch element.Name.Local {
		case "testsuites", "testsuite":
			hasSuite, pytest = true, writtenByPytest(element)
			clear(r.seen)
		case "testcase":
			var c junitCase
			if err := decoder.DecodeElement(&c, &element); err != nil {
				return err
			}
			r.add(c, pytest)
		}
	}
}

func writtenByPytest(suite xml.StartElement) bool {
	return slices.ContainsFunc(suite.Attr, func(a xml.Attr) bool { return a.Name.Local == "name" && a.Value == "pytest" })
}

func (r *junitResults) add(c junitCase, pytest bool) {
	name := c.Name
	if c.Class != "" {
		name = c.Class + "." + name
	}
	failures := slices.Concat(c.Failures, c.Errors)
	earlier := slices.Concat(c.Flaky, c.FlakyErrs, c.Reruns, c.RerunErrs)
	if c.Skipped != nil && len(failures)+len(earlier) == 0 {
		return
	}
	if _, known := r.index[name]; !known {
		r.index[name] = len(r.tests)
		r.tests = append(r.tests, Test{Name: name})
	}
	test := &r.tests[r.index[name]]
	if all := slices.Concat(failures, earlier); len(all) > 0 {
		test.Masked = len(failures) == 0 && (test.Masked || !test.Failed)
		test.Failed = true
		if test.Text == "" {
			test.Text = all[0].text()
		}
	} else if pytest && r.seen[name] && !test.Failed {
		// Where pytest records a failed attempt at all, it is a testcase with no result.
		test.Failed, test.Masked = true, true
	}
	r.seen[name] = true
}
