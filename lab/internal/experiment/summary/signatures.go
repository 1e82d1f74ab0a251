package summary

import (
	"cmp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/store"
)

// maxSignatures bounds what one cell keeps apart, for programs whose every failure is different.
const maxSignatures = 200

// Overflow is the text of the signature that counts the failures past a cell's first 200 signatures.
const Overflow = "(further signatures, not kept apart)"

// Signature is a group of equal failures. Two groups can have one text, as two assertions can.
type Signature struct {
	Text  string `json:"text"`
	Count int    `json:"count"`
	// Failure is the first of the group. It is nil where only the text is known.
	Failure *failure.Failure `json:"failure,omitempty"`
	Output  string           `json:"-"` // an example, for store.Run.Output
	// Named counts the failures by the outcome that the scenario gave them.
	Named map[string]int `json:"-"`
}

// SignatureOf is the one failure under which a trial that did not pass is counted.
func SignatureOf(trial store.Trial) Signature {
	s := Signature{Text: cmp.Or(trial.Signature, trial.Outcome), Failure: trial.Failure, Output: trial.Output}
	for _, test := range trial.Tests {
		if test.Failure != nil && strings.HasPrefix(trial.Signature, test.Name+": ") {
			s.Failure = test.Failure
		}
	}
	return s
}

// Key is equal for the signatures of one build that belong to one group.
func (s Signature) Key() string {
	if s.Failure == nil {
		return s.Text
	}
	return s.Failure.Key()
}

// same is Key's equality for signatures that can be of different builds.
func (s Signature) same(other Signature) bool {
	if s.Failure == nil || other.Failure == nil {
		return s.Text == other.Text
	}
	return failure.Same(*s.Failure, *other.Failure)
}

// name notes the scenario's own name for a failure whose signature is kept apart.
func (s *Signature) name(outcome string) {
	if s.Text == Overflow || outcome == "" || wire.IsAgentsOutcome(outcome) {
		return
	}
	if s.Named == nil {
		s.Named = map[string]int{}
	}
	s.Named[outcome]++
}

// groups counts equal signatures, and keeps one example of each.
type groups map[string]*Signature

func (g *groups) addText(text, output string) { g.add(Signature{Text: text, Output: output}) }

func (g *groups) add(s Signature) *Signature {
	if *g == nil {
		*g = groups{}
	}
	key := s.Key()
	if (*g)[key] == nil && len(*g) >= maxSignatures {
		s, key = Signature{Text: Overflow}, Overflow
	}
	if (*g)[key] == nil {
		(*g)[key] = &s
	}
	group := (*g)[key]
	group.Count++
	group.Output = cmp.Or(group.Output, s.Output)
	return group
}

func (g *groups) sorted() []Signature {
	list := make([]Signature, 0, len(*g))
	for key, group := range *g {
		if key != Overflow {
			list = append(list, *group)
		}
	}
	slices.SortFunc(list, func(a, b Signature) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Text, b.Text), cmp.Compare(a.Key(), b.Key()))
	})
	if rest := (*g)[Overflow]; rest != nil {
		list = append(list, *rest)
	}
	return list
}
