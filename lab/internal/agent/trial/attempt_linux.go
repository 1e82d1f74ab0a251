package trial

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// attempt is what the hooks and actors of one trial share.
type attempt struct {
	*lab
	memo   *memo
	output output

	mu        sync.Mutex
	env       environment
	kept      map[string]string
	marks     map[string]time.Time
	latencies []wire.Latency
	cutShort  bool // some step was skipped, so what it would have kept is missing
	verdict   verdict
}

// verdict is how one list of steps went.
type verdict struct {
	failed, timedOut bool
	outcome, message string
}

func (v verdict) String() string {
	if v.message == "" {
		return v.outcome
	}
	return v.outcome + ": " + v.message
}

func (l *lab) newAttempt(m *memo, number int, dir string) *attempt {
	env := l.environmentIn(number, dir)
	if number > 0 && !m.runsGoTests {
		env = env.namingTests()
	}
	return &attempt{lab: l, memo: m, env: env, kept: map[string]string{}, marks: map[string]time.Time{}}
}

func (a *attempt) lookup(name string) (string, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if value, ok := a.kept[name]; ok {
		return value, true
	}
	if value, ok := a.lab.kept[name]; ok {
		return value, true
	}
	return a.env.get(name)
}

// errNotKept is not a fault: the step that keeps the variable may be reached in the next trial.
var errNotKept = errors.New("the step that keeps it was not reached")

func (a *attempt) expand(template wire.Template) (string, error) {
	return a.expandBy(template, a.lookup)
}

func (a *attempt) expandBy(template wire.Template, lookup func(name string) (string, bool)) (string, error) {
	text, undefined := expand(template, lookup)
	if undefined == "" {
		return text, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cutShort && a.memo.keeps[undefined] {
		return "", fmt.Errorf("${%s} is not defined: %w", undefined, errNotKept)
	}
	return "", faultf(wire.BadSetup, "${%s} in %q is not defined: it is not in the environment, and no earlier step kept it", undefined, template)
}

func (a *attempt) keep(name, value string) {
	if name == "" {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.kept[name] = value
	a.env = a.env.withKept(name, value)
}

func (a *attempt) setEnv(entries ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.env = a.env.with(entries...)
}

func (a *attempt) environment() environment {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.env
}

// memo has what the trials of a block need to work out only once.
type memo struct {
	keeps map[string]bool // the names that some step keeps
	// runsGoTests says that racelab starts the test binaries itself, and needs no variable to hear of each test.
	runsGoTests bool

	mu       sync.Mutex
	patterns map[string]*regexp.Regexp
	programs map[programName]*program
}

func newMemo(lists ...[]wire.Step) *memo {
	m := &memo{keeps: map[string]bool{}, patterns: map[string]*regexp.Regexp{}, programs: map[programName]*program{}}
	for _, steps := range lists {
		eachStep(steps, func(step *wire.Step) {
			// Compiling now keeps it out of the first trial's timing. A bad pattern is reported where it is used.
			if step.Run != nil {
				m.keeps[step.Run.Keep] = true
				m.runsGoTests = m.runsGoTests || slices.Contains(step.Run.Args, wire.GoTestFlag)
				_, _ = m.matches(step.Run.Matches, "")
			}
			if step.Run != nil && step.Run.Stderr != nil {
				m.keeps[step.Run.Stderr.Keep] = true
				_, _ = m.matches(step.Run.Stderr.Matches, "")
			}
			if step.File != nil {
				m.keeps[step.File.Keep] = true
				_, _ = m.matches(step.File.Matches, "")
			}
		})
	}
	return m
}

func (m *memo) matches(pattern, text string) (bool, error) {
	if pattern == "" {
		return true, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.patterns[pattern] == nil {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return false, faultf(wire.BadSetup, "matches: %v", err)
		}
		m.patterns[pattern] = compiled
	}
	return m.patterns[pattern].MatchString(text), nil
}

func eachStep(steps []wire.Step, visit func(*wire.Step)) {
	for i := range steps {
		step := &steps[i]
		visit(step)
		if step.Until != nil {
			visit(&step.Until.Probe)
		}
		for _, actor := range step.Together {
			eachStep(actor, visit)
		}
	}
}

// actorsIn is the most actors that can run at once.
func actorsIn(steps []wire.Step) int {
	most := 0
	for _, step := range steps {
		count := len(step.Together)
		for _, actor := range step.Together {
			count += actorsIn(actor)
		}
		most = max(most, count)
	}
	return most
}
