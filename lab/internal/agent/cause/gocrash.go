package cause

import (
	"cmp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/gofunc"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/stack"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

func (r reading) goFrames(frames []stack.Frame) []failure.Frame {
	var all []failure.Frame
	for _, f := range frames {
		frame, function := r.frame(f.File, f.Line), gofunc.FromStack(f.Function)
		if frame.Text == "" || r.logged && !strings.HasSuffix(function, frame.Func) {
			frame = failure.Frame{File: frame.File, Line: f.Line, Func: function}
		}
		all = append(all, frame)
	}
	return all
}

// dataRace gives the two lines that met, in an order that does not depend on which came first.
func (r reading) dataRace() *failure.Failure {
	start := slices.Index(r.lines, testresult.GoRaceHeading)
	if start < 0 {
		return nil
	}
	found := &failure.Failure{Kind: failure.DataRace}
	var functions []string
	for _, g := range stack.Parse(upTo(r.lines[start+1:], "=====")) {
		if own := g.Own(); g.State == stack.Access && len(own) > 0 {
			found.Frames, functions = append(found.Frames, r.goFrames(own[:1])...), append(functions, own[0].Name())
		} else if i := slices.IndexFunc(g.Frames, inDependency); g.State == stack.Access && i >= 0 {
			functions = append(functions, g.Frames[i].Name())
		}
	}
	slices.SortFunc(found.Frames, func(a, b failure.Frame) int { return cmp.Compare(a.String(), b.String()) })
	slices.Sort(functions)
	found.Message = strings.TrimSuffix("data race: "+strings.Join(slices.Compact(functions), " and "), ": ")
	found.Signature = found.Message
	return found
}

func inDependency(f stack.Frame) bool { return stack.InDependency(f.File) }

var (
	recovered = lazy.Regexp(` \[recovered.*\]$`)
	// runtimeError is the part of the runtime's own message that has no values.
	runtimeError = lazy.Regexp(`^(?:panic: runtime error|fatal error): ([a-z ]*[a-z])`)
)

func (r reading) goPanic() *failure.Failure {
	lines := r.crash
	if len(lines) == 0 {
		lines = r.lines
	}
	start := slices.IndexFunc(lines, testresult.BeginsGoCrash)
	if start < 0 || !slices.ContainsFunc(lines[start:], func(line string) bool { return strings.HasPrefix(line, "goroutine ") }) {
		return nil
	}
	found := &failure.Failure{Kind: failure.Panic, Message: recovered().ReplaceAllString(lines[start], "")}
	found.Signature = found.Message
	if m := runtimeError().FindStringSubmatch(found.Message); m != nil {
		found.Variant = m[1]
	}
	// The first goroutine is the one that crashed, unless a signal or an overflow put the runtime's own stack before it.
	for _, g := range stack.Parse(lines[start+1:]) {
		if own := g.Own(); len(own) > 0 {
			found.Frames, found.Signature = r.goFrames(own), found.Message+" in "+own[0].Name()
			break
		} else if i := slices.IndexFunc(g.Frames, inDependency); i >= 0 {
			found.Signature += " in " + g.Frames[i].Name()
			break
		}
	}
	return found
}
