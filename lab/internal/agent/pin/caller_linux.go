package pin

import (
	"runtime"
	"slices"
	"strings"
)

// frame is what is known of one program counter.
type frame struct {
	Place    // zero outside the user's files
	function string
}

// caller is who left something to chance.
type caller struct {
	Place
	via string // the function that Place called
}

// callerOutside finds the user's line on the stack. It is false if package testing, or a function that starts
// with one of the prefixes, acts there for its own ends.
func (p *process) callerOutside(prefixes ...string) (c caller, found bool) {
	const few, many = 12, 128
	var room [many]uintptr
	for from, to := 0, few; from < many; from, to = to, many {
		depth := runtime.Callers(2, room[:to])
		for _, pc := range room[from:depth] {
			f := p.frameAt(pc)
			if c.Place = f.Place; c.Place != (Place{}) {
				return c, true
			}
			for _, prefix := range prefixes {
				if strings.HasPrefix(f.function, prefix) {
					return c, false
				}
			}
			if strings.HasPrefix(f.function, "testing.") {
				return c, false
			}
			if f.function != "" {
				c.via = f.function
			}
		}
		if depth < to {
			break
		}
	}
	return caller{}, true
}

func (p *process) frameAt(pc uintptr) *frame {
	if known, found := p.frames.Load(pc); found {
		return known.(*frame)
	}
	seen, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	f := &frame{Place: p.placeOf(seen)}
	if name := seen.Function; !strings.Contains(name, "racelab/pin.") && !strings.Contains(name, ".racelab") &&
		!strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "internal/") {
		f.function = name
	}
	p.frames.Store(pc, f)
	return f
}

// placeOf gives the line at which the frame's statement starts.
func (p *process) placeOf(seen runtime.Frame) Place {
	name := seen.File
	if module, rest, versioned := strings.Cut(name, "@"); versioned {
		_, rest, _ = strings.Cut(rest, "/")
		name = module + "/" + rest
	}
	var own *File
	for i := range p.Files {
		f := &p.Files[i]
		isIt := name == f.Imported || strings.HasPrefix(name, "/") && strings.HasSuffix(name, "/"+f.Name)
		if isIt && (own == nil || len(f.Name) > len(own.Name)) {
			own = f
		}
	}
	if own == nil {
		return Place{}
	}
	// A variable of the package is set by no statement.
	if before, exact := slices.BinarySearch(own.Starts, seen.Line); !exact && before > 0 && !strings.HasSuffix(seen.Function, ".init") {
		seen.Line = own.Starts[before-1]
	}
	return Place{File: own.Name, Line: seen.Line}
}

// poolsOwner is the function that has called Pool.Put or weak.Make.
func (p *process) poolsOwner() *frame {
	var room [8]uintptr
	for _, pc := range room[:runtime.Callers(2, room[:])] {
		if f := p.frameAt(pc); f.function != "" && !strings.HasPrefix(f.function, "sync.") && !strings.HasPrefix(f.function, "weak.") {
			return f
		}
	}
	return new(frame)
}
