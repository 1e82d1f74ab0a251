package trial

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const (
	// grace is how long a process has to finish exiting before it counts as a leftover.
	grace = 200 * time.Millisecond
	// A process that wants the CPU and has had less than starvedCPU gets starvedGrace.
	starvedGrace = 2 * time.Second
	starvedCPU   = 50 * time.Millisecond
	// A crowd starves the agent too, so its grace is read from the clock.
	crowdGrace = 500 * time.Millisecond
	// After habitTrials in a row have left the same commands, the grace ends once they all sleep.
	// Every habitCheck-th trial waits in full again.
	habitTrials = 3
	habitCheck  = 25
)

// habit is what the trials of some steps leave, and how many in a row have.
type habit struct {
	commands string
	trials   int
	counts   map[int]int // how often each statement runs, once a hold has needed to know
}

func (l *lab) habitOf(b *wire.Block) *habit {
	// The types are plain data, which always encodes.
	key, _ := json.Marshal([][]wire.Step{b.BeforeEach, b.Steps, b.AfterEach})
	if l.habits[string(key)] == nil {
		l.habits[string(key)] = new(habit)
	}
	return l.habits[string(key)]
}

// shape leaves out digits, which differ from trial to trial.
func shape(commands []string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, strings.Join(commands, "\n"))
}

func (h *habit) note(commands []string) {
	if now := shape(commands); now != h.commands {
		h.commands, h.trials = now, 0
	}
	h.trials++
}

func (h *habit) trusted() bool {
	return h.commands != "" && h.trials >= habitTrials && h.trials%habitCheck != 0
}

// clearLeftovers reports what the trial left running, and kills it.
func (b *block) clearLeftovers() ([]string, error) {
	commands, present, err := b.awaitLeftovers()
	b.habit.note(commands)
	if err != nil || !present {
		return nil, err
	}
	return commands, b.lab.census.Kill(process.Trial, process.LateShim)
}

// awaitLeftovers also tells whether there is anything to kill or reap, reported or not.
func (b *block) awaitLeftovers() (commands []string, present bool, err error) {
	began, firstCPU := time.Now(), map[int]time.Duration{}
	// Where leftovers decide the trial's status, nothing is taken on trust.
	trusted := b.habit.trusted() && !b.FailOnLeftovers
	// Only the pauses count, so that a spent quota, which throttles the agent too, does not use up the grace.
	for waited := time.Duration(0); ; {
		found, err := b.lab.census.Find(process.Trial, process.LateShim)
		present, crowded := len(found) > 0, len(found) == process.Crowd
		found = slices.DeleteFunc(found, func(m process.Member) bool { return m.Exiting || m.Owner != process.Trial })
		if len(found) == 0 {
			return nil, present, err
		}
		asleep, starved := true, false
		for _, m := range found {
			if _, seen := firstCPU[m.PID]; !seen {
				firstCPU[m.PID] = m.CPU
			}
			asleep = asleep && !m.Runnable()
			starved = starved || m.Runnable() && m.CPU-firstCPU[m.PID] < starvedCPU
		}
		over := crowded && time.Since(began) >= crowdGrace || b.stop.Load() || waited >= starvedGrace || waited >= grace && !starved
		if over || trusted && asleep {
			if commands := commandsOf(found); over || shape(commands) == b.habit.commands {
				return commands, true, nil
			}
		}
		pause := min(max(waited/4, 200*time.Microsecond), tick)
		start := time.Now()
		b.waiter.doze(-1, 0, pause)
		waited += min(time.Since(start), pause)
	}
}

func commandsOf(members []process.Member) []string {
	commands := make([]string, len(members))
	for i, m := range members {
		commands[i] = m.Command()
	}
	slices.Sort(commands)
	return commands
}
