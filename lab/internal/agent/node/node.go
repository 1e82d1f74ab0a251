// Package node holds the asynchronous operations that the lines of a Node program start. Each Node process of a trial
// loads hold.cjs first, which reads its rules from a file and logs its visits to another.
package node

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

var (
	//go:embed hold.cjs
	holdScript []byte
	//go:embed visits.cjs
	visitsScript []byte
)

const (
	options = "NODE_OPTIONS"
	dir     = "/dev/shm/racelab-node"
)

// The types below are those of visits.cjs.

type settings struct {
	Root       string `json:"root"`
	Trace      bool   `json:"trace"`
	MostVisits int    `json:"mostVisits"`
	Rules      []rule `json:"rules"`
}

type place struct {
	File string     `json:"file"`
	Line int        `json:"line"`
	Part lines.Part `json:"part"`
}

type rule struct {
	place
	Hold      int     `json:"hold"`
	From      int     `json:"from"`
	To        int     `json:"to"`
	MS        float64 `json:"ms"`
	Allowance float64 `json:"allowance"`
	Until     *visit  `json:"until,omitempty"`
}

type visit struct {
	place
	Nth int `json:"nth"`
}

type logged struct {
	visit
	Process   int     `json:"process"`
	Operation int     `json:"operation"`
	At        float64 `json:"at"` // milliseconds since 1970
	Held      float64 `json:"held"`
	Holds     []int   `json:"holds"` // those that fired
}

func placeOf(s wire.Statement) place {
	part, _ := lines.PartOf(s.Text)
	return place{s.File, s.Line, part}
}

// Begin gives what a trial's environment needs, which is nothing in a project without such source.
func Begin(t *lines.Trial, lookup func(key string) (string, bool)) (env []string, end func(), err error) {
	files := t.Files(lines.InNode)
	if len(files) == 0 {
		return nil, func() {}, nil
	}
	given := settings{Root: wire.WorkDir, Trace: t.Trace, MostVisits: lines.MostVisits, Rules: []rule{}}
	if len(t.Exact) > 0 {
		given.MostVisits = 1 << 30
	}
	for _, r := range t.Rules {
		one := rule{placeOf(t.Table.Statements[r.Statement]), r.Index, r.From, r.To, wire.Milliseconds(r.For), wire.Milliseconds(r.Allowance()), nil}
		if r.Nth > 0 {
			one.Until = &visit{placeOf(t.Table.Statements[r.Until]), r.Nth}
		}
		given.Rules = append(given.Rules, one)
	}
	text, _ := json.Marshal(given) // plain data always encodes
	err = os.MkdirAll(dir, 0o755)
	for name, content := range map[string][]byte{"hold.cjs": holdScript, "visits.cjs": visitsScript, "settings.json": text, "log": nil} {
		err = errors.Join(err, os.WriteFile(dir+"/"+name, content, 0o666), os.Chmod(dir+"/"+name, 0o666))
	}
	own, _ := lookup(options)
	start := time.Now().Add(-t.Clock.Now())
	return []string{options + "=" + strings.TrimSpace("--require "+dir+"/hold.cjs "+own)}, func() { readLog(t, files, start) }, err
}

func readLog(t *lines.Trial, files map[string][]wire.Statement, start time.Time) {
	log, _ := os.ReadFile(dir + "/log") // the trial may have emptied the directory
	for line := range bytes.Lines(log) {
		var v logged
		if json.Unmarshal(line, &v) != nil {
			continue
		}
		for _, hold := range v.Holds {
			t.Fired(hold)
		}
		if s, found := lines.At(files[v.File], v.Line, v.Part); found {
			at := wire.Duration(v.At - float64(start.UnixMicro())/1000)
			t.Saw(lines.Visit{Statement: s.ID, Thread: lines.Thread{Process: v.Process, ID: v.Operation}, Nth: v.Nth, At: at, Held: wire.Duration(v.Held)})
		}
	}
}
