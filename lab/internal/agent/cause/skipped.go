package cause

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

var (
	skipPlace        = lazy.Regexp(`^(\S+\.py)(?::(\d+))?$`)
	pythonDefinition = lazy.Regexp(`^\s*(?:async )?(?:def|class) (\w+)`)
)

// TestAt names the test that pytest skipped at FILE:LINE, or the module of a FILE. Any other name stays.
func (s *Source) TestAt(name string) string {
	m := skipPlace().FindStringSubmatch(name)
	if m == nil {
		return name
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	line := number(m[2])
	frame := reading{Source: s}.frame(m[1], line)
	lines := s.texts[frame.File]
	if line > 0 && frame.Text == "" {
		return name
	}
	// The place is that of a decorator, of the definition, or of a call within it.
	if strings.HasPrefix(frame.Text, "@") {
		line += max(0, slices.IndexFunc(lines[line-1:], pythonDefinition().MatchString))
	}
	id := ""
	for within := 1 << 30; line > 0; line-- {
		text := lines[line-1]
		if trimmed := strings.TrimSpace(text); trimmed == "" || trimmed[0] == ')' || indentOf(text) >= within {
			continue
		}
		within = indentOf(text)
		if defined := pythonDefinition().FindStringSubmatch(text); defined != nil {
			id = "::" + defined[1] + id
		}
	}
	return strings.TrimSuffix(testresult.JUnitName(m[1]+id), ".py")
}
