// Package wire is the contract between racelab and its agent: one JSON Request a line on the
// agent's stdin, one JSON Event a line on its stdout. It imports the standard library alone,
// because it is compiled into the agent.
package wire

import (
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
)

// Places inside a container.
const (
	LabDir    = "/racelab"         // writable by any user
	AgentPath = "/racelab/agent"   // runs as process 1, as the image's user
	LayerDir  = "/racelab/layers"  // tar archives that wait to be unpacked
	BinDir    = "/racelab/bin"     // programs that racelab built; on PATH
	TmuxDir   = "/opt/racelab/bin" // a tmux built from source; on PATH
	WorkDir   = "/work"            // the copy of the user's files
	TrialRoot = "/trial"           // a size-limited tmpfs that contains each trial's directory
)

// GoTestFlag is given to each Go test binary that racelab starts. With it, the binary marks its own lines.
const GoTestFlag = "-test.v=test2json"

// OutputLimit is how much of a trial's output the agent keeps: half from its start, half from its end.
const OutputLimit = 1 << 20

// JUnitLimit is the most bytes of JUnit files that one trial may write. More is a fault.
const JUnitLimit = 16 << 20

// LeastProcesses is the lowest process limit that leaves room beside the agent's threads.
const LeastProcesses = 32

// Request has exactly one field set. Setup comes first and once.
type Request struct {
	Setup *Setup `json:"setup,omitempty"` // answered by Ready or Fault
	Block *Block `json:"block,omitempty"` // answered by Trial events and then Done, or by Fault
	Stop  bool   `json:"stop,omitempty"`  // abandons the running block, which still ends in Done; otherwise ignored
}

// Setup prepares a container.
type Setup struct {
	Layers    []Layer  `json:"layers,omitempty"`
	Env       []string `json:"env,omitempty"`     // KEY=VALUE, over the image's environment
	Private   []string `json:"private,omitempty"` // the keys of the variables whose values are hidden in failures
	Shim      *Shim    `json:"shim,omitempty"`
	Filtered  bool     `json:"filtered,omitempty"`   // start hooks and steps so that their calls can be held and watched
	FreshCopy bool     `json:"fresh_copy,omitempty"` // put WorkDir back as it was before each trial
	AskTmux   bool     `json:"ask_tmux,omitempty"`   // fill Observed.Tmux
	Packages  []string `json:"packages,omitempty"`   // those that were asked for, for Observed.Versions
	CPUSet    []int    `json:"cpuset,omitempty"`     // keep to these CPUs by affinity, unless the engine has seen to it
	Program   string   `json:"program,omitempty"`    // the one under test, for Observed.GOMAXPROCS
	Programs  string   `json:"programs,omitempty"`   // a directory of BinDir that goes before it on PATH
	Machine   *Machine `json:"machine,omitempty"`    // nil leaves the container as the engine made it
	BeforeAll []Step   `json:"before_all,omitempty"`
	// Timeout bounds BeforeAll.
	Timeout time.Duration `json:"timeout"`
}

// Layer is a tar archive in the container and the directory to unpack it into.
type Layer struct {
	Archive string `json:"archive"`
	Into    string `json:"into"`
}

// Shim is a stand-in, first on PATH, for one program. At most one of Slow and Late is set.
type Shim struct {
	Program    string        `json:"program"`
	Subcommand string        `json:"subcommand,omitempty"` // an argument that must be present; empty for every call
	Slow       time.Duration `json:"slow,omitempty"`       // wait, then run the program
	Late       time.Duration `json:"late,omitempty"`       // return at once, and run the program this much later
	// A delay that is written with a variable is stored as its text. The agent gets it filled in.
	SlowText string `json:"slow_text,omitempty"`
	LateText string `json:"late_text,omitempty"`
}

// Block asks for consecutive trials of one cell. Its load runs only while the block does.
type Block struct {
	First           int           `json:"first"` // number of the first trial, from 1
	Count           int           `json:"count"`
	Timeout         time.Duration `json:"timeout"`
	BeforeEach      []Step        `json:"before_each,omitempty"`
	Steps           []Step        `json:"steps"`
	AfterEach       []Step        `json:"after_each,omitempty"`
	Load            int           `json:"load,omitempty"`
	LoadPerCore     bool          `json:"load_per_core,omitempty"` // Load counts for each of the container's CPUs
	Beside          string        `json:"beside,omitempty"`        // a shell command, restarted whenever it ends
	Holds           []Hold        `json:"holds,omitempty"`
	Pinning         *Pinning      `json:"pinning,omitempty"`
	Watch           bool          `json:"watch,omitempty"`          // fill Trial.Calls
	Trace           bool          `json:"trace,omitempty"`          // fill Trial.Trace; needs no filtered setup
	Skipping        *Skipping     `json:"skipping,omitempty"`       // fill Trial.Skipping
	JUnit           Template      `json:"junit,omitempty"`          // path or glob; removed before each trial and read after it
	MayLackJUnit    bool          `json:"may_lack_junit,omitempty"` // JUnit is only where such files usually are
	FailOnLeftovers bool          `json:"fail_on_leftovers,omitempty"`

	Match string `json:"match,omitempty"` // a regular expression; a failure that misses it has the status Other

	// TrustExitCode lets a trial pass although its output shows a failed test, or a runner with no test.
	TrustExitCode bool `json:"trust_exit_code,omitempty"`

	// MayNotStart lets `agent job` count exit 126 and 127, at which it otherwise stops: a program is missing.
	MayNotStart bool `json:"may_not_start,omitempty"`
}

// Event has exactly one of its first four fields set.
type Event struct {
	Ready *Observed `json:"ready,omitempty"`
	Trial *Trial    `json:"trial,omitempty"`
	Done  *Usage    `json:"done,omitempty"`
	Fault *Fault    `json:"fault,omitempty"`
	// Spent comes with Done, after at least one trial: the container is unfit for more, and the agent exits.
	// The rest of the block needs a new one.
	Spent bool `json:"spent,omitempty"`
}

// Observed is what the agent read inside its container. A nil limit is no limit.
type Observed struct {
	Tmux        string   `json:"tmux,omitempty"` // what tmux -V printed
	CPUs        *float64 `json:"cpus"`
	CPUSet      []int    `json:"cpuset"`
	Pinned      bool     `json:"pinned,omitempty"` // CPUSet is the agent's affinity, and no limit of the engine's
	Processes   *int64   `json:"processes"`
	MemoryBytes *int64   `json:"memory_bytes"`
	CPUModel    string   `json:"cpu_model,omitempty"`
	GOMAXPROCS  int      `json:"gomaxprocs,omitempty"` // in force for a Go program; 0 where it is not known
	// Versions names the image's system, runtimes and added packages, each with its version.
	Versions []string `json:"versions,omitempty"`
	// NetworkFault says why an isolated container did not get all of its private network.
	NetworkFault string `json:"network_fault,omitempty"`
}

// Usage is how the CPUs were used during a block. A nil figure could not be read.
type Usage struct {
	Wall             time.Duration  `json:"wall"`
	Periods          *int64         `json:"periods"`            // quota periods that passed
	ThrottledPeriods *int64         `json:"throttled_periods"`  // those in which the quota ran out
	Throttled        *time.Duration `json:"throttled"`          // throttled time, summed over CPUs
	OwnWork          *time.Duration `json:"own_work,omitempty"` // the CPU time of the container itself
	OtherWork        *time.Duration `json:"other_work"`         // busy or stolen time of the container's CPUs that was not its own
}

// Fault ends a setup or a block for a cause that another trial would meet too.
type Fault struct {
	Kind    FaultKind `json:"kind"`
	Message string    `json:"message"`
}

// FaultKind sorts faults by what the caller can do about them.
type FaultKind string

// The kinds of fault.
const (
	CannotStart FaultKind = "cannot-start" // not found, wrong architecture, missing interpreter
	CannotHold  FaultKind = "cannot-hold"  // the kernel or the engine does not allow holds
	BadSetup    FaultKind = "bad-setup"
	BadInput    FaultKind = "bad-input" // such as a pattern that selects no test
)

// Status is how a trial counts.
type Status string

// An error is the lab's, and counts as none of the others.
const (
	Pass  Status = "pass"
	Fail  Status = "fail"
	Other Status = "other" // it failed, but not as Block.Match says
	Error Status = "error"
)

// Outcomes that the agent names itself, beside "exit N" and "signal NAME".
const (
	OutcomePass      = "pass"
	OutcomeTimeout   = "timeout"
	OutcomeLeftovers = "leftovers"
	OutcomeMasked    = "masked" // it passed only because a test was run again
	OutcomeError     = "error"  // of every trial whose Status is Error

	OutcomeTestFailed = "test-failed" // the command exited 0 all the same

	// The command ran into a limit of its container, and failed.
	OutcomeOutOfMemory  = "out-of-memory"
	OutcomeOutOfSpace   = "out-of-space"
	OutcomeProcessLimit = "process-limit"

	// A check that is not met, in a step with no Otherwise.
	OutcomeWrongOutput  = "wrong-output"
	OutcomeConnected    = "connected"
	OutcomeRefused      = "refused"
	OutcomeMissing      = "missing"
	OutcomeExists       = "exists"
	OutcomeEmpty        = "empty"
	OutcomeWrongContent = "wrong-content"
)

// IsAgentsOutcome tells an outcome that the agent names from one that a scenario does.
func IsAgentsOutcome(outcome string) bool {
	switch outcome {
	case OutcomePass, OutcomeTimeout, OutcomeLeftovers, OutcomeMasked, OutcomeError, OutcomeWrongOutput,
		OutcomeConnected, OutcomeRefused, OutcomeMissing, OutcomeExists, OutcomeEmpty, OutcomeWrongContent,
		OutcomeTestFailed:
		return true
	}
	return IsLimit(outcome) || strings.HasPrefix(outcome, "exit ") || strings.HasPrefix(outcome, "signal ")
}

// OutOfMemory is the message of OutcomeOutOfMemory.
const OutOfMemory = "out of memory: the kernel killed a process during the trial; raise --memory"

// IsLimit tells the outcome of a trial that ran out of memory, space or processes.
func IsLimit(outcome string) bool {
	return outcome == OutcomeOutOfMemory || outcome == OutcomeOutOfSpace || outcome == OutcomeProcessLimit
}

// Trial is one attempt as the agent saw and judged it.
type Trial struct {
	Number    int           `json:"number"`
	Status    Status        `json:"status"`
	Outcome   string        `json:"outcome"`
	Message   string        `json:"message,omitempty"`   // what a check or the lab found; empty when a program just exited badly
	Duration  time.Duration `json:"duration"`            // of Steps, without the hooks
	TimedOut  bool          `json:"timed_out,omitempty"` // a step reached the time limit or a poll gave up, whatever named the outcome
	Latencies []Latency     `json:"latencies,omitempty"`
	Output    []byte        `json:"output,omitempty"` // stdout and stderr, of passing trials too
	Truncated bool          `json:"truncated,omitempty"`
	Leftovers []string      `json:"leftovers,omitempty"` // command lines
	ShimFired int           `json:"shim_fired,omitempty"`
	Held      []int         `json:"held,omitempty"`   // how often each of Block.Holds fired, and then whether each pin did
	Events    []pin.Event   `json:"events,omitempty"` // what a trial with pins logged
	Calls     []Call        `json:"calls,omitempty"`
	Trace     *Trace        `json:"trace,omitempty"` // nil unless the build was rewritten
	Skipping  *Skipped      `json:"skipping,omitempty"`
	Bubbled   bool          `json:"bubbled,omitempty"` // a hold fired in a synctest bubble

	Signature string   `json:"signature,omitempty"` // for an error, its cause
	Masked    bool     `json:"masked,omitempty"`    // it passed only after a rerun; Status is Fail
	Tests     []Test   `json:"tests,omitempty"`
	Charset   string   `json:"charset,omitempty"` // of the JUnit files; each of their bytes was read as one character
	Warnings  []string `json:"warnings,omitempty"`
	Hang      *Hang    `json:"hang,omitempty"`
	Skipped   []Skip   `json:"skipped,omitempty"`
	Unnamed   Unnamed  `json:"unnamed,omitzero"`
	// Failure is set where the trial failed in a way that no test in Tests accounts for.
	Failure     *failure.Failure `json:"failure,omitempty"`
	FailureText string           `json:"-"` // what Signature was drawn from, for `agent job` to show
}

// Hang is what a Go program or a JVM was doing when it reached a time limit, or had every goroutine asleep.
type Hang struct {
	Tests  []string `json:"tests,omitempty"` // those that were running
	Stacks string   `json:"stacks"`          // of the goroutines in the user's code
}

// Test is one test's result within a trial. Skipped tests are left out. It is stored as it is sent.
type Test struct {
	Name      string `json:"name"`
	Failed    bool   `json:"failed,omitempty"`
	Masked    bool   `json:"masked,omitempty"` // it passed only after a rerun; Failed is set too
	Other     bool   `json:"other,omitempty"`  // its failure missed --match; Failed is not set
	Quiet     bool   `json:"quiet,omitempty"`  // the output names it only when it fails
	Signature string `json:"signature,omitempty"`
	// Failure is nil in a run that was stored without one.
	Failure *failure.Failure `json:"failure,omitempty"`
}

// Skip is a test that the runner reached, and did not run to its end. It is stored as it is sent.
type Skip struct {
	Name   string `json:"name"`
	Reason string `json:"reason,omitempty"`
}

// Unnamed counts the tests that a runner reported without their names. It is stored as it is sent.
type Unnamed struct {
	Passed  int `json:"passed,omitempty"`
	Skipped int `json:"skipped,omitempty"`
}

// Latency is one timed step.
type Latency struct {
	Name       string        `json:"name"`
	Duration   time.Duration `json:"duration"`
	Resolution time.Duration `json:"resolution,omitempty"` // time between the last two looks of a poll
	TimedOut   bool          `json:"timed_out,omitempty"`  // the wait gave up, so Duration is only a lower bound
	Failed     bool          `json:"failed,omitempty"`     // the step failed before any time limit
}
