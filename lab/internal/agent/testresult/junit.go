package testresult

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

type junitCase struct {
	Name      string         `xml:"name,attr"`
	Class     string         `xml:"classname,attr"`
	File      string         `xml:"file,attr"`
	Status    string         `xml:"status,attr"` // GoogleTest and CTest
	Failures  []junitFailure `xml:"failure"`
	Errors    []junitFailure `xml:"error"`
	Skipped   *junitSkip     `xml:"skipped"`
	Flaky     []junitFailure `xml:"flakyFailure"`
	FlakyErrs []junitFailure `xml:"flakyError"`
	Reruns    []junitFailure `xml:"rerunFailure"`
	RerunErrs []junitFailure `xml:"rerunError"`
}

// fullName is CLASSNAME.NAME, unless the name has the class in it already, as from Jest, Mocha and CTest.
func (c junitCase) fullName() string {
	class, name := strings.TrimSpace(c.Class), strings.TrimSpace(c.Name)
	if class == "" || class == name || strings.HasPrefix(name, class+" ") || strings.HasSuffix(name, " "+class) {
		return name
	}
	return c.Class + "." + c.Name
}

type junitSkip struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Body    string `xml:",chardata"`
}

// nodeClass is the class that Node's runner gives every test. Only the suites tell equal names apart.
const nodeClass = "test"

type junitFailure struct {
	Message string `xml:"message,attr"`
	Body    string `xml:",chardata"`
	Stack   string `xml:"stackTrace"`
}

func (f junitFailure) text() string {
	text := strings.TrimSpace(f.Body + f.Stack)
	if !strings.Contains(text, f.Message) {
		text = strings.TrimSpace(f.Message + "\n" + text)
	}
	return ansi.Strip(strings.ReplaceAll(text, "#x1B[", "\x1b[")) // as pytest spells an escape
}

// FromJUnit reads the JUnit files of one trial. With an error it still gives the tests that could be read.
// The files' paths, where given, serve to tell equal names apart.
func FromJUnit(files [][]byte, paths ...string) (Report, error) {
	results := junitResults{index: map[string]int{}, seen: map[string]int{}}
	var problems []error
	for i, file := range files {
		path := ""
		if i < len(paths) {
			path = paths[i]
		}
		problems = append(problems, results.readFile(file, path))
	}
	tellApart(results.entries)
	for _, entry := range results.entries {
		results.add(entry)
	}
	// A glob may also find other XML, such as a coverage report.
	if slices.Contains(problems, nil) {
		problems = slices.DeleteFunc(problems, func(err error) bool { return errors.Is(err, errNoSuite) })
	}
	tests := withoutFailedParents(results.tests)
	report := Report{Tests: tests, Skips: neverRun(results.skips, tests)}
	if err := cmp.Or(problems...); err != nil {
		return report, fmt.Errorf("not JUnit XML: %w", err)
	}
	return report, nil
}

var errNoSuite = errors.New("it has no testsuite element")

var isSubtest = lazy.Regexp(`(^|\.)(Test|Fuzz)\w*/`)

// withoutFailedParents drops a Go test that failed with its subtest, as in Go's own output. JUnit has
// no nesting, so a subtest that logged something is kept: a/b may be only its sibling.
func withoutFailedParents(tests []Test) []Test {
	parents := map[string]bool{}
	for _, test := range tests {
		for name := test.Name; strings.Contains(test.Text, "--- FAIL: ") && strings.Contains(name, "/"); {
			name = name[:strings.LastIndexByte(name, '/')]
			parents[name] = true
		}
	}
	return slices.DeleteFunc(tests, func(test Test) bool {
		return test.Failed && parents[test.Name] && (!isSubtest().MatchString(test.Name) || !strings.Contains(test.Text, ".go:"))
	})
}

type junitResults struct {
	entries []junitEntry
	opened  int // counts files and testsuite elements
	tests   []Test
	skips   []wire.Skip
	index   map[string]int
	seen    map[string]int // by name, the element that last had it
}

// junitEntry is a testcase, and where it stands.
type junitEntry struct {
	junitCase
	name    string
	suite   *junitSuite
	element int
	pytest  bool
}

func (r *junitResults) readFile(file []byte, path string) error {
	decoder := xml.NewDecoder(bytes.NewReader(withoutControls(asUTF8(file))))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	hasSuite := false
	var suites []string // the open ones' names
	named := map[[2]string]*junitSuite{}
	r.opened++
	for {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && hasSuite:
			return nil
		case errors.Is(err, io.EOF):
			return errNoSuite
		case err != nil:
			return err
		}
		if end, ok := token.(xml.EndElement); ok && end.Name.Local == "testsuite" {
			suites = suites[:len(suites)-1]
		}
		element, ok := token.(xml.StartElement)
		if !ok {
			continue
		}
		switch element.Name.Local {
		case "testsuites":
			hasSuite = true
		case "testsuite":
			hasSuite, suites = true, append(suites, nameOf(element))
			r.opened++
		case "testcase", "error", "failure":
			if !hasSuite && element.Name.Local != "testcase" {
				continue // of some other XML
			}
			c, err := readCase(decoder, element, suites)
			if err != nil {
				return err
			}
			pytest := slices.Contains(suites, "pytest")
			if c.Class == nodeClass && !pytest {
				c.Class = strings.Join(suites, ".")
			}
			suite := strings.Join(suites, "/")
			key := [2]string{suite, c.File}
			named[key] = cmp.Or(named[key], &junitSuite{name: suite, path: path, source: c.File})
			r.entries = append(r.entries, junitEntry{c, c.fullName(), named[key], r.opened, pytest})
		}
	}
}

// readCase takes an error outside any testcase, as of a suite's set-up, for a test with the suite's name.
func readCase(decoder *xml.Decoder, element xml.StartElement, suites []string) (c junitCase, err error) {
	if element.Name.Local == "testcase" {
		err = decoder.DecodeElement(&c, &element)
		return c, err
	}
	c = junitCase{Name: cmp.Or(strings.Join(suites, "."), "testsuite"), Errors: make([]junitFailure, 1)}
	return c, decoder.DecodeElement(&c.Errors[0], &element)
}

var declaration = lazy.Regexp(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

// Charset is the encoding that files declare, where they were read as Latin-1.
func Charset(files [][]byte) string {
	for _, file := range files {
		if declared := declaration().FindSubmatch(file); declared != nil && !utf8.Valid(file) {
			return string(declared[1])
		}
	}
	return ""
}

// asUTF8 reads UTF-16 by its byte order mark, and what is not UTF-8 as Latin-1. That keeps every byte
// for the host, which has the tables of other encodings.
func asUTF8(file []byte) []byte {
	var units []uint16
	switch {
	case bytes.HasPrefix(file, []byte{0xff, 0xfe}), bytes.HasPrefix(file, []byte{0xfe, 0xff}):
		order := map[byte]binary.ByteOrder{0xff: binary.LittleEndian, 0xfe: binary.BigEndian}[file[0]]
		units = make([]uint16, len(file)/2)
		_, _ = binary.Decode(file, order, units) // the file has as many
	case utf8.Valid(file):
		return file
	default:
		for _, b := range file {
			units = append(units, uint16(b))
		}
	}
	return []byte(string(utf16.Decode(units)))
}

var controlReference = lazy.Regexp(`&#(0*([0-8]|1[124-9]|2\d|3[01])|x0*([0-8bcefBCEF]|1[[:xdigit:]]));`)

// withoutControls drops the characters that XML forbids and runners write anyway, such as a colour's escape.
func withoutControls(file []byte) []byte {
	if bytes.Contains(file, []byte("&#")) {
		file = controlReference().ReplaceAll(file, nil)
	}
	return slices.DeleteFunc([]byte(ansi.Strip(string(file))), func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' })
}

func nameOf(suite xml.StartElement) string {
	if i := slices.IndexFunc(suite.Attr, func(a xml.Attr) bool { return a.Name.Local == "name" }); i >= 0 {
		return suite.Attr[i].Value
	}
	return ""
}

func (r *junitResults) add(c junitEntry) {
	name := c.name
	failures := slices.Concat(c.Failures, c.Errors)
	earlier := slices.Concat(c.Flaky, c.FlakyErrs, c.Reruns, c.RerunErrs)
	skipped := c.Skipped != nil || c.Status == "notrun" || c.Status == "disabled"
	mayFail := c.Skipped != nil && c.Skipped.Type == "todo"
	if mayFail || skipped && len(failures)+len(earlier) == 0 {
		skip := cmp.Or(c.Skipped, &junitSkip{Message: c.Status})
		r.skips = append(r.skips, wire.Skip{Name: name, Reason: cmp.Or(skip.Message, strings.TrimSpace(skip.Body))})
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
	} else if test.Failed && !c.pytest {
		test.PassedLater = true
	} else if c.pytest && r.seen[name] == c.element && !test.Failed {
		// Where pytest records a failed attempt at all, it is a testcase with no result.
		test.Failed, test.Masked = true, true
	}
	r.seen[name] = c.element
}
