package wire

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Aim is a statement hold as it applies to one build.
type Aim struct {
	Statements []int
	Case       int // from 1; zero for none
	Until      int // an ID, or -1
}

// Aim finds the statements of a hold. The error says what is there instead.
func (t *Table) Aim(h Hold) (Aim, error) {
	aim := Aim{Until: -1}
	if h.Until != (Site{}) {
		until, err := t.Find(h.Until)
		if err != nil {
			return aim, err
		}
		aim.Until = until.ID
	}
	if h.Kind != 0 {
		for _, s := range t.Statements {
			if (h.Kind == KindAny || s.Kind.Has(h.Kind)) && matchesAny(h.At.File, s.File, path.Base(s.File)) && matchesAny(h.At.Func, s.Func) {
				aim.Statements = append(aim.Statements, s.ID)
			}
		}
		if aim.Statements == nil {
			return aim, fmt.Errorf("no statement there is of the kind %s", h.Kind)
		}
		return aim, nil
	}
	s, err := t.Find(h.At)
	if err == nil && h.Case != "" {
		aim.Case, err = s.findCase(h.Case)
	}
	if err == nil {
		aim.Statements = []int{s.ID}
	}
	return aim, err
}

// Anchor names a hold's statements and case by their text, so that it finds them in other revisions.
func (t *Table) Anchor(h Hold) Hold {
	aim, err := t.Aim(h)
	if err != nil || h.OnCall() {
		return h
	}
	if s := t.Statements[aim.Statements[0]]; h.Kind == 0 {
		if h.At = s.Site; aim.Case > 0 {
			h.Case = s.CaseName(aim.Case - 1)
		}
	}
	if aim.Until >= 0 {
		h.Until = t.Statements[aim.Until].Site
	}
	return h
}

// Index makes Find quick for a site that is spelled as in the table. The table must not change afterwards.
func (t *Table) Index() {
	t.index = make(map[Site]int, len(t.Statements))
	for i := range t.Statements {
		t.index[t.Statements[i].Site] = i
	}
}

// ID is that of a site which is spelled as in the indexed table.
func (t *Table) ID(site Site) (id int, found bool) {
	id, found = t.index[site]
	return id, found
}

// Find gives the statement that a site names. Of several on one line, that is the first.
func (t *Table) Find(site Site) (Statement, error) {
	if i, found := t.index[site]; found {
		return t.Statements[i], nil
	}
	file, err := t.fileNamed(site.File)
	if site.Text != "" {
		if s, found := t.findText(site, cmp.Or(file, site.File)); found {
			return s, nil
		}
	}
	for _, left := range t.Left {
		if left.File == file && (left.First == 0 || left.First <= site.Line && site.Line <= left.Last) {
			return Statement{}, fmt.Errorf("%s cannot be held: %s", site.Position(), left.Why)
		}
	}
	if err != nil {
		return Statement{}, err
	}
	near := t.where(func(s *Statement) bool { return s.File == file && (site.Func == "" || s.Func == site.Func) })
	slices.SortStableFunc(near, byDistanceFrom(site.Line))
	switch {
	case len(near) == 0 && site.Func != "":
		return Statement{}, fmt.Errorf("%s has no function %s", file, site.Func)
	case site.Text != "":
		return Statement{}, fmt.Errorf("%s has no statement `%s`%s", cmp.Or(site.Func, file), site.Text, nearest(near))
	case len(near) == 0 || near[0].Line != site.Line:
		return Statement{}, fmt.Errorf("no statement starts at %s:%d%s", file, site.Line, nearest(near))
	}
	return near[0], nil
}

// findText follows a function that moved to another file of its package.
func (t *Table) findText(site Site, file string) (Statement, bool) {
	same := t.where(func(s *Statement) bool {
		return s.Text == site.Text && (site.Ordinal == 0 || max(s.Ordinal, 1) == site.Ordinal) &&
			(site.Func == "" && s.File == file || s.Func == site.Func && path.Dir(s.File) == path.Dir(file))
	})
	elsewhere := func(s Statement) bool { return s.File != file }
	if inFile := slices.DeleteFunc(slices.Clone(same), elsewhere); len(inFile) > 0 {
		same = inFile
	}
	if len(same) == 0 {
		return Statement{}, false
	}
	return slices.MinFunc(same, byDistanceFrom(site.Line)), true
}

func (t *Table) where(wanted func(*Statement) bool) (found []Statement) {
	for i := range t.Statements {
		if wanted(&t.Statements[i]) {
			found = append(found, t.Statements[i])
		}
	}
	return found
}

func byDistanceFrom(line int) func(a, b Statement) int {
	return func(a, b Statement) int { return max(a.Line-line, line-a.Line) - max(b.Line-line, line-b.Line) }
}

func nearest(near []Statement) string {
	near = slices.CompactFunc(near, func(a, b Statement) bool { return a.Line == b.Line })
	near = near[:min(3, len(near))]
	if len(near) == 0 {
		return ""
	}
	slices.SortFunc(near, byDistanceFrom(0))
	lines := []string{"; the nearest are:"}
	for _, s := range near {
		lines = append(lines, fmt.Sprintf("  %s  %s", s.Position(), s.Text))
	}
	return strings.Join(lines, "\n")
}

// fileNamed also takes the end of a path, since a failing Go test prints only that.
func (t *Table) fileNamed(name string) (string, error) {
	var files []string
	consider := func(file string) {
		if (file == name || strings.HasSuffix(file, "/"+name)) && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	for i := range t.Statements {
		consider(t.Statements[i].File)
	}
	for _, left := range t.Left {
		consider(left.File)
	}
	switch {
	case slices.Contains(files, name):
		return name, nil
	case len(files) == 1:
		return files[0], nil
	case len(files) > 1:
		return "", fmt.Errorf("%s could be any of %s", name, strings.Join(files, ", "))
	}
	if t.Lines {
		return "", fmt.Errorf("the copied directory has no source file %s outside node_modules", name)
	}
	return "", fmt.Errorf("the tests are built from no file %s that has statements; give its path from the directory that is copied, or add a dependency with --hold-in", name)
}

func (s Statement) findCase(name string) (int, error) {
	if !s.Kind.Has(KindSelect) {
		return 0, fmt.Errorf("case= needs a select, and %s is `%s`", s.Position(), s.Text)
	}
	var choices strings.Builder
	for i, c := range s.Cases {
		if !c.Steerable {
			continue
		}
		if name == c.Text || name == strconv.Itoa(i+1) {
			return i + 1, nil
		}
		fmt.Fprintf(&choices, "\n  %d  %s", i+1, c.Text)
	}
	if choices.Len() == 0 {
		return 0, errors.New("the select at " + s.Position() + " cannot be steered")
	}
	return 0, fmt.Errorf("the select at %s cannot be steered to case=%s; give one of these, by number or by text:%s", s.Position(), name, &choices)
}
