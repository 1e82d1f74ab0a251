package cilog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	// decoration is colours and other escapes, Buildkite's timestamps, and the marks of GitHub's problem matchers.
	decoration = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]_][^\x07\x1b\n]*(\x07|\x1b\\))|##\[(error|warning)\]`)
	// lineStart is text with which a test runner starts a line. What stands before it is the CI's.
	lineStart = regexp.MustCompile(`=== (RUN  |FAIL:) |--- FAIL: [^/\s]+ \(|panic: test timed out|\{"(Time|Action)":|` +
		`=+ (FAILURES|ERRORS|short test summary info|test session starts) =|(FAILED|ERROR) \S+\.py::`)
	digits = regexp.MustCompile(`\d+`)
)

// outputs takes the timestamps and job names off a log's lines, and gives what each job printed.
// It learns their form from the log, since every CI system has its own.
func outputs(log string) []string {
	var lines []string
	for line := range strings.Lines(decoration.ReplaceAllString(log, "")) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	prefixes := prefixesOf(lines)
	jobs := make([]strings.Builder, len(prefixes)+1)
	for _, line := range lines {
		job := slices.IndexFunc(prefixes, func(prefix *regexp.Regexp) bool { return prefix.MatchString(line) })
		if job >= 0 {
			line = line[len(prefixes[job].FindString(line)):]
		}
		jobs[job+1].WriteString(line + "\n")
	}
	texts := make([]string, len(jobs))
	for i := range jobs {
		texts[i] = jobs[i].String()
	}
	return texts
}

// prefixesOf puts the shortest first: a longer one that starts alike goes on into a test's own output.
func prefixesOf(lines []string) []*regexp.Regexp {
	const mostJobs, longest = 256, 300
	var forms []string
	for _, line := range lines {
		if !strings.ContainsAny(line, "=:") {
			continue
		}
		at := lineStart.FindStringIndex(line)
		if at == nil || at[0] == 0 || at[0] > longest {
			continue
		}
		prefix := strings.ToValidUTF8(line[:at[0]], "\uFFFD")
		text := strings.TrimRight(prefix, " \t")
		// Without a gap, it is a test's output that lacked its last newline. An indented one is a test's log.
		if text == prefix && !strings.ContainsAny(text[len(text)-1:], "]|>") || strings.HasPrefix(prefix, "    ") || text == "" {
			continue
		}
		form := "^" + digits.ReplaceAllLiteralString(regexp.QuoteMeta(text), `\d+`) + "(" + prefix[len(text):] + "|$)"
		if !slices.Contains(forms, form) && len(forms) < mostJobs {
			forms = append(forms, form)
		}
	}
	slices.SortStableFunc(forms, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	prefixes := make([]*regexp.Regexp, len(forms))
	for i, form := range forms {
		prefixes[i] = regexp.MustCompile(form)
	}
	return prefixes
}
