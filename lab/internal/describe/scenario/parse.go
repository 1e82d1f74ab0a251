package scenario

import (
	"path/filepath"
	"strings"
)

// format is the version of the files that this racelab writes, and the newest that it reads.
const format = 1

// Parse reads a scenario's text. It looks at no other file, and leaves paths as they are written.
func Parse(filename string, text []byte) (*Scenario, error) { return reader{}.parse(filename, text) }

// reader turns nodes into a scenario. Given dir, it also finds the paths that the file names.
type reader struct{ dir string }

func (r reader) parse(filename string, text []byte) (s *Scenario, err error) {
	err = readYAML(filename, text, func(root *node) { s = r.scenario(root) })
	return s, err
}

// NameFor is the name of a scenario that is in the file at path and gives none itself.
func NameFor(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	name = strings.Trim(unfitPart.ReplaceAllString(name, "-"), ".+-")
	if checkName(name) != nil {
		return "scenario"
	}
	return name
}

func (r reader) scenario(n *node) *Scenario {
	s := &Scenario{Name: NameFor(n.file), Dir: r.dir}
	var shared Override
	short := Arm{Name: commandName}
	r.scenarioKeys(s, &shared, &short).read(n)
	shared.applySettings(s)
	s.Matrix, s.PrivateEnv, short.Expect = shared.Matrix, shared.PrivateEnv, shared.Expect
	settleArms(n, s, short)
	settleMatrix(n, s, shared.Axes)
	checkTiming(n)
	// A stored run's scenario has had its flags applied, and must stay readable whatever they were.
	if r.dir != "" {
		checkSlips(n, s)
	}
	r.checkFiles(n, s)
	return s
}

func (r reader) scenarioKeys(s *Scenario, shared *Override, short *Arm) keys {
	return r.sharedKeys(shared).and(keys{
		"format":      checkFormat,
		"name":        with(&s.Name, checked(checkTitle)),
		"about":       to(&s.About),
		"files":       with(&s.Files, readFilled),
		"programs":    with(&s.Programs, pairs(readName, readFilled)),
		"before_all":  with(&s.BeforeAll, each(readStep)),
		"before_each": with(&s.BeforeEach, each(readStep)),
		"after_each":  with(&s.AfterEach, each(readStep)),
		"arms":        with(&s.Arms, r.arms),
		"steps":       with(&short.Steps, readSteps),
		"command": func(n *node) {
			short.Steps = make([]Step, 1)
			short.Steps[0].readRun(n)
		},
	})
}

// settleArms takes the arms from exactly one of the three keys that can give them.
func settleArms(n *node, s *Scenario, short Arm) {
	switch given := n.keysAmong("arms", "steps", "command"); {
	case len(given) == 0:
		n.failf("nothing to run: add `command`, `steps` or `arms`")
	case len(given) > 1:
		given[1].failf("`%s` and `%s` both say what to run; keep one", given[0].text, given[1].text)
	case given[0].text != "arms":
		s.Arms = []Arm{short}
	case n.get("expect") != nil:
		n.get("expect").failf("with `arms`, `expect` belongs in each arm")
	}
}

func (r reader) arms(n *node) (arms []Arm) {
	n.require(len(n.entries) > 0, "one or more names, each with its `steps`")
	for _, e := range n.entries {
		arm := Arm{Name: readName(e.key)}
		r.armKeys(&arm).read(e.value)
		if len(arm.Steps) == 0 {
			e.key.failf("arm `%s` has no `steps`", arm.Name)
		}
		arms = append(arms, arm)
	}
	return arms
}

func (r reader) armKeys(arm *Arm) keys {
	return keys{
		"about":       to(&arm.About),
		"expect":      with(&arm.Expect, r.expectations),
		"before_all":  with(&arm.BeforeAll, each(readStep)),
		"before_each": with(&arm.BeforeEach, each(readStep)),
		"after_each":  with(&arm.AfterEach, each(readStep)),
		"steps":       with(&arm.Steps, readSteps),
	}
}
