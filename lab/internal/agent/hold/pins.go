package hold

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Pins gives the trials of one block their pins.
type Pins struct {
	*wire.Pinning
	settings []byte
}

// NewPins takes the files that a rewritten build has, and nil for any other command.
func NewPins(pinning *wire.Pinning, table *wire.Table, files []pin.File) *Pins {
	settings := pin.Settings{Files: files}
	for _, p := range pinning.Pins {
		rule := pin.Rule{
			Kind: p.Kind, Number: p.Number(), Within: p.Within, Nth: p.Nth,
			File: p.At.File, First: p.At.Line, Last: p.At.Line, Func: p.At.Func, Text: p.At.Text,
		}
		if p.Kind == pin.Order {
			rule.Tests = pinning.Tests
		}
		if table != nil {
			aim(&rule, p.At, table)
		}
		settings.Rules = append(settings.Rules, rule)
	}
	text, _ := json.Marshal(settings) // plain data always encodes
	return &Pins{pinning, text}
}

// aim takes the whole function for a statement that an edit has changed.
func aim(rule *pin.Rule, at wire.Site, table *wire.Table) {
	if rule.File == "" && rule.Kind != pin.Collect {
		return
	}
	found, err := table.Find(at)
	if err != nil && at.Text != "" {
		rule.First, rule.Last = math.MaxInt, 0
	}
	for i := range table.Statements {
		s := &table.Statements[i]
		switch {
		case at.File == "" && !s.Foreign:
		case err == nil && s.ID == found.ID:
			rule.File, rule.First, rule.Last = s.File, s.Line, s.Line
		case err != nil && at.Text != "" && s.File == at.File && s.Func == at.Func:
			rule.First, rule.Last = min(rule.First, s.Line), max(rule.Last, s.Line)
		default:
			continue
		}
		if rule.Kind == pin.Collect {
			rule.Statements = append(rule.Statements, s.ID)
		}
	}
}

// OwnFiles lists the files of a table that are the user's.
func OwnFiles(table *wire.Table) (files []pin.File) {
	for i := range table.Statements {
		s := &table.Statements[i]
		if s.Foreign {
			continue
		}
		if len(files) == 0 || files[len(files)-1].Name != s.File {
			imported := s.Package
			if strings.HasSuffix(s.File, "_test.go") {
				imported = strings.TrimSuffix(imported, "_test")
			}
			files = append(files, pin.File{Name: s.File, Imported: imported + "/" + path.Base(s.File)})
		}
		if last := &files[len(files)-1]; !s.Kind.Has(wire.KindEnd) {
			last.Starts = append(last.Starts, s.Line)
		}
	}
	for i := range files {
		slices.Sort(files[i].Starts)
	}
	return files
}

// Begin writes a trial's files, and gives what its environment needs.
func (p *Pins) Begin(lookup func(key string) (string, bool)) (env []string, err error) {
	const zoneFile = pin.Dir + "/zone"
	files := map[string][]byte{pin.SettingsFile: p.settings, pin.LogFile: nil}
	if zone, pinned := wire.FindPin(p.Pins, pin.Zone); pinned {
		if _, err := os.Stat("/usr/share/zoneinfo/" + zone.Value); err != nil {
			files[zoneFile], zone.Value = p.Zone, zoneFile
		}
		env = append(env, "TZ="+zone.Value)
	}
	if p.Python != "" {
		others, _ := lookup("PYTHONPATH")
		files[pin.Dir+"/sitecustomize.py"], env = []byte(p.Python), append(env, "PYTHONPATH="+strings.TrimSuffix(pin.Dir+":"+others, ":"))
	}
	for kind, key := range map[pin.Kind]string{pin.HashSeed: "PYTHONHASHSEED", pin.GOGC: "GOGC"} {
		if found, has := wire.FindPin(p.Pins, kind); has {
			env = append(env, key+"="+found.Value)
		}
	}
	err = os.MkdirAll(pin.Dir, 0o755)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(name, text, 0o666), os.Chmod(name, 0o666))
	}
	return env, err
}

// End adds to the trial's Held whether each pin applied, and gives it the events.
func (p *Pins) End(trial *wire.Trial) {
	log, _ := os.ReadFile(pin.LogFile) // the trial may have emptied the directory
	_ = os.RemoveAll(pin.Dir)
	fired := make([]int, len(p.Pins))
	for i, one := range p.Pins {
		if !one.NeedsLibrary() || one.Kind == pin.Order || one.Kind == pin.Watch || one.Kind == pin.Repeat {
			fired[i] = 1
		}
	}
	const roundLine = `{"kind":"` + pin.Round + `"`
	lines := bytes.Split(log, []byte("\n"))
	for i, line := range lines {
		// Only the last of many rounds matters.
		if bytes.HasPrefix(line, []byte(roundLine)) && i+1 < len(lines) && bytes.HasPrefix(lines[i+1], []byte(roundLine)) {
			continue
		}
		switch e := (pin.Event{}); {
		case json.Unmarshal(line, &e) != nil:
		case e.Kind != pin.Fired:
			trial.Events = append(trial.Events, e)
		case 0 <= e.N && e.N < len(fired):
			fired[e.N] = 1
		}
	}
	trial.Held = append(trial.Held, fired...)
}
