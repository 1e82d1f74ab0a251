package testkind

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
	"github.com/racelab/racelab/lab/internal/testkind/jvm"
	"github.com/racelab/racelab/lab/internal/testkind/node"
)

// Patch gives a unified diff that does in the source what some holds do. It may not build, so measure it.
// The error says why there can be none.
func Patch(table *wire.Table, sources map[string][]byte, holds []wire.Hold, seen rewrite.Seen) (string, error) {
	if !table.Lines {
		return rewrite.Patch(table, sources, holds, seen)
	}
	edited := map[string][]string{}
	for i, h := range holds {
		s, err := table.Find(h.At)
		if h.OnCall() || h.Goroutine != 0 || err != nil {
			return "", fmt.Errorf("no delay at one line can stand for the hold %s", h)
		}
		if edited[s.File] == nil {
			edited[s.File] = strings.Split(strings.ReplaceAll(string(sources[s.File]), "\r\n", "\n"), "\n")
		}
		first, last := h.Occurrences(seen.Usual[s.ID])
		if last == 0 {
			last = first + int(h.Allowance()/h.For) - 1
		}
		text, part := edited[s.File], lo.T2(lines.PartOf(s.Text)).A
		line, end, err := lo.Ternary(lines.OnJVM(s.File), jvm.Late, node.Late)(s.File, text[s.Line-1], part, i+1, first, last, h.For)
		if err != nil {
			return "", err
		}
		text[s.Line-1] = line
		text[len(text)-1] += end
	}
	var diff strings.Builder
	for _, name := range slices.Sorted(maps.Keys(edited)) {
		before, after := string(sources[name]), strings.Join(edited[name], "\n")
		if strings.Contains(before, "\r\n") {
			after = strings.ReplaceAll(after, "\n", "\r\n")
		}
		diff.WriteString(udiff.Unified("a/"+name, "b/"+name, before, after))
	}
	return diff.String(), nil
}
