// Package counterpart finds in one revision what stands for a statement, a test or a failure of another,
// whatever was renamed, moved or reformatted between them.
package counterpart

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Map leads from the statements of one build to those of another.
type Map struct {
	table    *wire.Table
	from, to map[function][]wire.Statement

	ownText, theirText func(file string) string
}

// A Build is one revision.
type Build struct {
	Table *wire.Table // nil if it has no statements
	Text  func(file string) string
}

// A function may move among the files of its directory.
type function struct{ dir, name string }

func functionOf(s wire.Site) function { return function{path.Dir(s.File), s.Func} }

// New reads no file yet.
func New(from, to Build) *Map {
	byFunction := func(t *wire.Table) map[function][]wire.Statement {
		return lo.GroupBy(lo.FromPtr(t).Statements, func(s wire.Statement) function { return functionOf(s.Site) })
	}
	return &Map{table: from.Table, from: byFunction(from.Table), to: byFunction(to.Table), ownText: from.Text, theirText: to.Text}
}

// Hold delays the same goroutine at the same point of its work. There is none for a goroutine that the other build lacks.
func (m *Map) Hold(hold wire.Hold) (_ wire.Hold, found bool) {
	if hold.OnCall() || hold.Kind != 0 || m.table == nil {
		return hold, true
	}
	aim, err := m.table.Aim(hold)
	if err != nil {
		return hold, true // it is in a dependency
	}
	twin, found := m.statement(m.table.Statements[aim.Statements[0]], 0)
	if !found || aim.Case > len(twin.Cases) || aim.Case > 0 && !twin.Cases[aim.Case-1].Steerable {
		return hold, false
	}
	if hold.At = twin.Site; aim.Case > 0 && !slices.ContainsFunc(twin.Cases, func(c wire.Case) bool { return c.Text == hold.Case }) {
		hold.Case = twin.CaseName(aim.Case - 1)
	}
	if aim.Until >= 0 {
		twin, found = m.statement(m.table.Statements[aim.Until], 0)
		hold.Until = twin.Site
	}
	return hold, found
}

// Untouched reports whether the other build has a statement as it is, in a function of the same name.
func (m *Map) Untouched(at wire.Site) bool {
	f := functionOf(at)
	own, found := lo.Find(m.from[f], func(s wire.Statement) bool { return s.Site == at })
	twin, paired := align(m.from[f], m.to[f], 0)[own.ID]
	return found && paired && twin.Text == own.Text
}

// HasText reports whether the other build has a statement's words anywhere in its directory.
func (m *Map) HasText(at wire.Site) bool {
	return lo.SomeBy(lo.Entries(m.to), func(f lo.Entry[function, []wire.Statement]) bool {
		return f.Key.dir == path.Dir(at.File) && slices.ContainsFunc(f.Value, func(s wire.Statement) bool { return s.Text == at.Text })
	})
}

// AddedGoroutines lists the go statements that the other build lacks. It lists none if one of the other's is gone,
// since any of them may be that one, rewritten.
func (m *Map) AddedGoroutines() (added []wire.Site) {
	starts := func(s wire.Statement) bool { return s.Kind.Has(wire.KindGo) }
	gone := lo.CountBy(lo.Flatten(lo.Values(m.to)), starts)
	for f, own := range m.from {
		if !slices.ContainsFunc(own, starts) {
			continue
		}
		pairs := align(own, m.to[m.function(f)], 0)
		for _, s := range own {
			if starts(s) && starts(pairs[s.ID]) {
				gone--
			} else if starts(s) {
				added = append(added, s.Site)
			}
		}
	}
	return lo.Ternary(gone > 0, nil, added)
}

// Dropped gives a hold at each statement just before its own that the other build lacks. There, all are one place.
func (m *Map) Dropped(hold wire.Hold) (holds []wire.Hold) {
	if !hold.OnStatement() || hold.Kind != 0 || hold.Case != "" || m.table == nil {
		return nil
	}
	held, err := m.table.Find(hold.At)
	if err != nil {
		return nil
	}
	own := m.from[functionOf(held.Site)]
	pairs := align(own, m.to[m.function(functionOf(held.Site))], 0)
	at := slices.IndexFunc(own, func(s wire.Statement) bool { return s.ID == held.ID })
	for i := at - 1; i >= 0 && len(pairs) > 0 && !lo.HasKey(pairs, own[i].ID) && !own[i].Kind.Has(wire.KindGo); i-- {
		hold.At = own[i].Site
		holds = append(holds, hold)
	}
	return holds
}

// statement gives for a new one the next that is not, and for one of a new function the call of that.
func (m *Map) statement(s wire.Statement, depth int) (wire.Statement, bool) {
	own, theirs := m.from[functionOf(s.Site)], m.to[m.function(functionOf(s.Site))]
	if len(theirs) == 0 {
		return m.caller(s, depth)
	}
	pairs := align(own, theirs, 0)
	at := slices.IndexFunc(own, func(other wire.Statement) bool { return other.ID == s.ID })
	for i := at; i >= 0 && !lo.HasKey(pairs, own[i].ID); i-- {
		if own[i].Kind.Has(wire.KindGo) && i < at {
			return s, false
		}
	}
	for _, next := range own[at:] {
		if twin, paired := pairs[next.ID]; paired {
			return twin, true
		}
	}
	return s, false
}

func (m *Map) caller(s wire.Statement, depth int) (wire.Statement, bool) {
	const deepest = 3
	name := s.Func[strings.LastIndexByte(s.Func, '.')+1:]
	callers := lo.Filter(m.table.Statements, func(c wire.Statement, _ int) bool { return slices.Contains(c.Calls, name) })
	if depth == deepest || len(callers) != 1 || callers[0].Kind.Has(wire.KindGo) {
		return s, false
	}
	return m.statement(callers[0], depth+1)
}

// function gives the one of that name, or else the most similar of those that are gone.
func (m *Map) function(f function) (best function) {
	if lo.HasKey(m.to, f) {
		return f
	}
	most := 0.5
	for _, other := range slices.SortedFunc(maps.Keys(m.to), func(a, b function) int { return m.to[a][0].ID - m.to[b][0].ID }) {
		if lo.HasKey(m.from, other) {
			continue
		}
		own, theirs := m.from[f], m.to[other]
		score := 0.0
		for _, key := range likenesses {
			score += 2 * float64(len(common(own, theirs, key))) / float64(len(likenesses)*(len(own)+len(theirs)))
		}
		if other.name == f.name {
			score += 0.25
		}
		if score > most {
			best, most = other, score
		}
	}
	return best
}

// likenesses are ever weaker ways for two statements to be one: untouched, with other names, and edited or wrapped anew.
var likenesses = []func(wire.Statement) string{
	func(s wire.Statement) string { return s.Text },
	func(s wire.Statement) string { return shape(s.Text) },
	func(s wire.Statement) string { return (s.Kind &^ (wire.KindEntry | wire.KindStart)).String() },
}

// common gives the indexes of the longest common subsequence.
func common(own, theirs []wire.Statement, key func(wire.Statement) string) (pairs [][2]int) {
	keys := func(all []wire.Statement) []string {
		return lo.Map(all, func(s wire.Statement, i int) string {
			if i+1 < len(all) && all[i+1].Kind.Has(wire.KindStart) { // every `go func() {` reads alike
				return key(s) + key(all[i+1])
			}
			return key(s)
		})
	}
	i, j := 0, 0
	for _, d := range append(lcs.DiffLines(keys(own), keys(theirs)), lcs.Diff{Start: len(own)}) {
		for ; i < d.Start; i, j = i+1, j+1 {
			pairs = append(pairs, [2]int{i, j})
		}
		i, j = d.End, d.ReplEnd
	}
	return pairs
}

// align pairs statements by one likeness, and those between by the next. Its keys are the IDs of own.
func align(own, theirs []wire.Statement, likeness int) map[int]wire.Statement {
	pairs := map[int]wire.Statement{}
	if likeness == len(likenesses) || len(own) == 0 || len(theirs) == 0 {
		return pairs
	}
	i, j := 0, 0
	for _, pair := range common(own, theirs, likenesses[likeness]) {
		maps.Copy(pairs, align(own[i:pair[0]], theirs[j:pair[1]], likeness+1))
		pairs[own[pair[0]].ID], i, j = theirs[pair[1]], pair[0]+1, pair[1]+1
	}
	maps.Copy(pairs, align(own[i:], theirs[j:], likeness+1))
	return pairs
}

// Test gives the name that a Go test's function has in the other build, or "".
func (m *Map) Test(declared wire.Site) string { return m.function(functionOf(declared)).name }

var lexeme = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\d[\w.]*|[\pL_][\pL\pN_]*(?:\.[\pL_][\pL\pN_]*)*|//.*|#.*|,?\s*[)\]}]|\s+`)

// shape is source text without its names, comments and layout.
func shape(text string) string {
	return lexeme.ReplaceAllStringFunc(text, func(word string) string {
		switch last := word[len(word)-1:]; {
		case strings.ContainsAny(word[:1], `"'0123456789`):
			return strings.ReplaceAll(word, "'", `"`)
		case strings.ContainsAny(word[:1], "/#"), strings.TrimSpace(word) == "":
			return ""
		case strings.ContainsAny(last, ")]}"):
			return last
		}
		return "_"
	})
}
