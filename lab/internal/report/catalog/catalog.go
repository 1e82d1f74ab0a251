// Package catalog shows what can be run, and what would be. It needs no engine.
package catalog

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
)

// Catalog is what `list` shows.
type Catalog struct {
	Format    int      `json:"format"`
	Scenarios []entry  `json:"scenarios"`
	Shims     []entry  `json:"shims"`
	Tmux      []string `json:"tmux"`

	everything bool
}

type entry struct {
	Name       string                `json:"name"`
	About      string                `json:"about"`
	Arms       []entry               `json:"arms,omitempty"`
	Conditions []condition.Condition `json:"conditions,omitempty"`

	matrices []condition.Matrix
}

// Of loads and so checks the named scenarios. Without names it lists all that is built in.
func Of(names []string, cacheDir string) (Catalog, error) {
	c := Catalog{Format: store.Format, Tmux: append(condition.TmuxVersions(), condition.SystemTmux), everything: len(names) == 0}
	if c.everything {
		names = scenario.Builtins()
	}
	for _, name := range names {
		s, err := scenario.Load(name, cacheDir)
		if err != nil {
			return c, err
		}
		listed := entry{Name: s.Name, About: s.About, matrices: s.Matrix}
		for _, arm := range s.Arms {
			listed.Arms = append(listed.Arms, entry{Name: arm.Name, About: arm.About})
		}
		if listed.Conditions, err = condition.Expand(s.Matrix); err != nil {
			return c, err
		}
		c.Scenarios = append(c.Scenarios, listed)
	}
	for _, name := range scenario.Shims() {
		shim, err := scenario.ReadShim(name)
		if err != nil {
			return c, err
		}
		c.Shims = append(c.Shims, entry{Name: name, About: shim.About})
	}
	return c, nil
}

func (c Catalog) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(name, text string) { fmt.Fprintf(w, "  %s\t%s\n", name, strings.Join(strings.Fields(text), " ")) }
	for i, s := range c.Scenarios {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, strings.TrimSuffix(s.Name+": "+strings.Join(strings.Fields(s.About), " "), ": "))
		for _, arm := range s.Arms {
			row("arm "+arm.Name, arm.About)
		}
		for _, m := range s.matrices {
			var axes []string
			for _, axis := range m.Axes() {
				axes = append(axes, string(axis)+"="+strings.Join(m[axis], ","))
			}
			row("matrix", strings.Join(axes, " x "))
		}
	}
	if c.everything {
		fmt.Fprintln(w, "\nShims, for --shim:")
		for _, shim := range c.Shims {
			row(shim.Name, shim.About)
		}
		fmt.Fprintf(w, "\nVersions, for --tmux: %s\n", strings.Join(c.Tmux, ", "))
	}
	w.Flush()
	return text.String()
}
