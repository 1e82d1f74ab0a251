package cilog

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

var (
	// lineStart is text with which a test runner starts a line. What stands before it is the CI's.
	lineStart = regexp.MustCompile(`=== (RUN  |FAIL:) |--- FAIL: [^/\s]+ \(|panic: test timed out|\{"(Time|Action)":|` +
		`goroutine \d+ \[running\]:|=+ (FAILURES|ERRORS|short test summary info|test session starts) =|(FAILED|ERROR) \S+\.py::|` +
		`\[ERROR\] Tests run: |Failures \(\d+\):$|TAP version \d|ℹ tests \d`)
	// startMarks are far quicker to look for, and lineStart has one of them in each case.
	startMarks = []string{"==", "FAIL", "panic: ", `{"Time"`, `{"Action"`, "[running]", "= ", ".py::", "Failures (", "TAP version", "ℹ tests"}
	digits     = regexp.MustCompile(`\d+`)
	// dress is the escape character as gh spells it, and the marks of GitHub's problem matchers.
	dress = strings.NewReplacer("^[[", "\x1b[", "##[error]", "", "##[warning]", "")
	// worker is how pytest-xdist begins a result.
	worker = regexp.MustCompile(`\[gw\d+\] (\[[ \d%/]+\] )?$`)
	// A terminal turns the tabs of a package's last line into spaces.
	packageEnd = regexp.MustCompile(`^(ok  |FAIL) +(\S+) +(\d[\d.]*s|\(cached\))`)
	// gotestsumFailure heads a failure in gotestsum's summary, which is all that its default format prints.
	gotestsumFailure = regexp.MustCompile(`^=== FAIL: \S+ (\S+) (\(re-run \d+\) )?\(\S+\)$`)
)

func undressed(line []byte) string {
	text := string(bytes.TrimRight(line, "\r\n"))
	if strings.Contains(text, "^[[") || strings.Contains(text, "##[") {
		text = dress.Replace(text)
	}
	return ansi.Strip(text)
}

// forms are patterns for the timestamps and job names before a log's lines. They are learned from
// the log, since every CI system has its own.
type forms []string

func (f *forms) learn(lines []byte) {
	const mostJobs, longest = 256, 300
	if !hasAny(lines, startMarks) {
		return
	}
	for raw := range bytes.Lines(lines) {
		if raw = raw[:min(len(raw), 4*longest)]; len(*f) == mostJobs || !hasAny(raw, startMarks) {
			continue
		}
		line := undressed(raw)
		at := lineStart.FindStringIndex(line)
		if at == nil || at[0] > longest {
			continue
		}
		prefix := worker.ReplaceAllString(strings.ToValidUTF8(line[:at[0]], "\uFFFD"), "")
		text := strings.TrimRight(prefix, " \t")
		// Without a gap, it is a test's output that lacked its last newline. An indented one is a test's log.
		if text == "" || text == prefix && !strings.ContainsAny(text[len(text)-1:], "]|>") || strings.HasPrefix(prefix, "    ") {
			continue
		}
		form := "^" + digits.ReplaceAllLiteralString(regexp.QuoteMeta(text), `\d+`) + "(" + prefix[len(text):] + "|$)"
		if !slices.Contains(*f, form) {
			*f = append(*f, form)
		}
	}
}

// prefixes puts the shortest first: a longer one that starts alike goes on into a test's own output.
func (f *forms) prefixes() (prefixes []*regexp.Regexp) {
	slices.SortStableFunc(*f, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	for _, form := range *f {
		prefixes = append(prefixes, regexp.MustCompile(form))
	}
	return prefixes
}

// A job reads the lines that have one prefix.
type job struct {
	prefix   *regexp.Regexp // nil for the lines that have none
	output   *testresult.Reader
	summary  *testresult.Reader // gotestsum's, once that has begun
	settings settingsReader
}

type jobs []*job

func newJobs(prefixes []*regexp.Regexp) (all jobs) {
	for _, prefix := range append(prefixes, nil) {
		all = append(all, &job{prefix: prefix, output: testresult.NewLogReader()})
	}
	return all
}

func (all jobs) read(lines []byte) {
	for raw := range bytes.Lines(lines) {
		line := undressed(raw)
		for _, j := range all {
			if j.prefix == nil {
				j.read(line)
			} else if at := j.prefix.FindStringIndex(line); at != nil {
				j.read(line[at[1]:])
				break
			}
		}
	}
}

func (j *job) read(line string) {
	if strings.HasPrefix(line, "ok  ") || strings.HasPrefix(line, "FAIL ") {
		line = packageEnd.ReplaceAllString(line, "$1\t$2\t$3")
	}
	j.settings.read(line)
	j.output.Read(line + "\n")
	if strings.HasPrefix(line, "=== FAIL: ") {
		if line = gotestsumFailure.ReplaceAllString(line, "--- FAIL: $1 (0.00s)"); j.summary == nil {
			j.summary = testresult.NewReader(nil)
		}
	}
	if j.summary != nil {
		j.summary.Read(line + "\n")
	}
}

// tests takes the settings from the first job that has a failure.
func (all jobs) tests(settings *Settings) (tests []testresult.Test) {
	isFailed := func(t testresult.Test) bool { return t.Failed }
	for _, j := range all {
		report := j.output.Report()
		if j.summary != nil && !slices.ContainsFunc(report.Tests, isFailed) {
			report = j.summary.Report()
		}
		if !slices.ContainsFunc(tests, isFailed) {
			*settings = j.settings.Settings
		}
		tests = slices.Concat(tests, report.Tests, report.Crashes)
	}
	return tests
}
