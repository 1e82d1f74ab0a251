package scenario

import (
	"maps"
	"path/filepath"
	"strings"
)

// format is the version of the files that this racelab writes, and the newest that it reads.
const format = 1

// Parse reads a scenario's text. It looks at no other file, and leaves paths as they are written.
func Parse(filename string, text []byte) (*Scenario, error) { return reader{}.parse(filename, text) }

// reader turns nodes into a scenario. Given dir, it also finds the paths that the file names.
type reader struct{ dir string }

func (r reader) parse(filename string, text []byte) (*Scenario, error) {
	root, err := readYAML(filename, text)
	if err != nil {
		return nil, err
	}
	s := &Scenario{Dir: r.dir}
	if err := r.scenario(root, s); err != nil {
		return nil, err
	}
	return s, nil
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

func (r reader) scenario(n *node, s *Scenario) error {
	s.Name = NameFor(n.file)
	var shared Override
	short := Arm{Name: commandName}
	if err := r.scenarioKeys(s, &shared, &short).read(n); err != nil {
		return err
	}
	shared.applySettings(s)
	s.Matrix, s.PrivateEnv, short.Expect = shared.Matrix, shared.PrivateEnv, shared.Expect
	if err := settleArms(n, s, short); err != nil {
		return err
	}
	if err := settleMatrix(n, s, shared.Axes); err != nil {
		return err
	}
	if err := checkTiming(n); err != nil {
		return err
	}
	// A stored run's scenario has had its flags applied, and must stay readable whatever they were.
	if r.dir != "" {
		if err := checkSlips(n, s); err != nil {
			return err
		}
	}
	return r.checkFiles(n, s)
}

func (r reader) scenarioKeys(s *Scenario, shared *Override, short *Arm) keys {
	k := keys{
		"format":      checkFormat,
		"name":        with(&s.Name, readName),
		"about":       to(&s.About),
		"files":       with(&s.Files, readFilled),
		"programs":    with(&s.Programs, pairs(readName, readFilled)),
		"before_all":  with(&s.BeforeAll, each(readStep)),
		"before_each": with(&s.BeforeEach, each(readStep)),
		"after_each":  with(&s.AfterEach, each(readStep)),
		"arms":        with(&s.Arms, r.arms),
		"steps":       with(&short.Steps, readSteps),
		"command": func(n *node) error {
			short.Steps = make([]Step, 1)
			return short.Steps[0].readRun(n)
		},
	}
	maps.Copy(k, r.sharedKeys(shared))
	return k
}

// settleArms takes the arms from exactly one of the three keys that can give them.
func settleArms(n *node, s *Scenario, short Arm) error {
	var given *node
	for _, e := range n.entries {
		switch e.word() {
		case "arms", "steps", "command":
			if given != nil {
				return e.key.errorf("`%s` and `%s` both say what to run; keep one", given.text, e.key.text)
			}
			given = e.key
		}
	}
	switch {
	case given == nil:
		return n.errorf("nothing to run: add `command`, `steps` or `arms`")
	case given.text != "arms":
		s.Arms = []Arm{short}
	case n.get("expect") != nil:
		return n.get("expect").errorf("with `arms`, `expect` belongs in each arm")
	}
	return nil
}

func (r reader) arms(n *node) ([]Arm, error) {
	if len(n.entries) == 0 {
		return nil, n.mismatch("one or more names, each with its `steps`")
	}
	arms := make([]Arm, len(n.entries))
	for i, e := range n.entries {
		var err error
		if arms[i].Name, err = readName(e.key); err != nil {
			return nil, err
		}
		if err := r.armKeys(&arms[i]).read(e.value); err != nil {
			return nil, err
		}
		if len(arms[i].Steps) == 0 {
			return nil, e.key.errorf("arm `%s` has no `steps`", e.key.text)
		}
	}
	return arms, nil
}

func (r reader) armKeys(arm *Arm) keys {
	return keys{
		"about":  to(&arm.About),
		"expect": with(&arm.Expect, r.expectations),
		"steps":  with(&arm.Steps, readSteps),
	}
}
