// Package clock varies the moment at which a test runs, and its time zone.
package clock

import (
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/pins"
)

// Cause is a pins.Cause.
type Cause struct{}

// Kind is clock.
func (Cause) Kind() explain.Kind { return "clock" }

// setting is one change, since what a zone does depends on the hour.
type setting struct {
	moment
	// At, Nth and Within say which reading gives the moment. Without them it is the first.
	At     wire.Site
	Nth    int
	Within time.Duration
}

func (s setting) Apply(to *search.Setting) {
	if s.zone != "" {
		to.Pins = append(to.Pins, wire.Pin{Kind: pin.Zone, Value: s.zone})
	}
	if !s.time.IsZero() {
		to.Pins = append(to.Pins, wire.Pin{Kind: pin.Clock, Value: s.time.Format(time.RFC3339Nano), At: s.At, Nth: s.Nth, Within: s.Within})
	}
}

func (s setting) Inert() search.Change {
	if s.time.IsZero() {
		return nil
	}
	return pins.Watching
}

func (s setting) Words() string {
	if s.time.IsZero() {
		return "in the zone " + s.zone
	}
	words := "when it starts "
	if s.At.File != "" {
		words = "when " + pins.Words(s.At) + " reads the clock "
	}
	if s.Nth > 1 {
		words += "for the " + humanize.Ordinal(s.Nth) + " time "
	}
	if words += s.name + " (" + s.time.Format("2006-01-02 15:04:05.9999999"); s.zone != "" {
		words += " in " + s.zone
	}
	return words + ")"
}

func (s setting) at(m moment) setting {
	s.moment = m
	return s
}

// Probes lets a year end after each reading of the clock, since every shorter unit ends with it. Then come the
// days and the zones in which a date is easily got wrong.
func (Cause) Probes(b *pins.Bench) (probes []pins.Probe) {
	readings, usesZone := b.Uses(pin.Clock), len(b.Uses(pin.Zone)) > 0 || b.Python
	var settings []setting
	if len(readings) > 0 && !b.IsGiven(pin.Clock) {
		yearEnd := lo.LastOrEmpty(ends(b.Now))
		// No reading follows the last. The first of each place go first.
		early := readings[:max(len(readings)-1, 1)]
		early = slices.SortedStableFunc(slices.Values(early), func(x, y pin.Event) int { return x.N - y.N })
		for _, e := range early[:min(len(early), b.Tries(4, 60))] {
			s := setting{moment: yearEnd, At: b.SiteOf(e.Place), Nth: lo.Ternary(e.N > 1, e.N, 0)}
			if e != readings[0] { // the reading waits for its moment, so the earlier ones must come before that
				s.Within = (e.At*5/4 + 25*time.Millisecond).Round(time.Millisecond)
			}
			settings = append(settings, s)
		}
		for _, m := range awkward(b.Now, b.Brief, usesZone && !b.IsGiven(pin.Zone)) {
			settings = append(settings, setting{moment: m})
		}
	} else if usesZone && !b.IsGiven(pin.Zone) {
		settings = lo.Map(zones, func(zone string, _ int) setting { return setting{moment: moment{zone: zone}} })
	}
	movable := true
	return lo.Map(settings, func(s setting, _ int) pins.Probe {
		return pins.Probe{Candidate: b.Candidate(s), Then: func(t search.Trial) []pins.Probe {
			for _, f := range b.Unblamed(t) {
				if !movable || !b.Always(b.Candidate(s), f) {
					continue
				}
				if movable = passesAround(b, s, f); movable {
					return []pins.Probe{b.Blame(b.Candidate(s), f)}
				}
				b.Notes = append(b.Notes, "the clock, since the test fails on ordinary days ahead too, as one does that asks another clock or has a date that expires")
			}
			return nil
		}}
	})
}

// passesAround asks whether it is that moment which fails the test, and not the moving of its clock or the wait for it.
func passesAround(b *pins.Bench, s setting, f failure.Failure) bool {
	if s.time.IsZero() {
		return true
	}
	passes := func(months int) bool {
		t := b.Try(b.Candidate(s.at(ordinary(s.time, months))))
		return t.Status != "" && !pins.Has(t, f)
	}
	return (passes(-1) || passes(-2)) && (passes(1) || passes(2))
}

func settingOf(l *search.Lead) (s setting, index int) {
	if index = slices.IndexFunc(l.Changes, func(c search.Change) bool { _, is := c.(setting); return is }); index >= 0 {
		s = l.Changes[index].(setting)
	}
	return s, index
}

// Forms offers the moment that comes most often, and a zone alone if the hour does not matter.
func (Cause) Forms(b *pins.Bench, goal search.Goal, l *search.Lead) (forms []search.Candidate) {
	s, index := settingOf(l)
	if goal != search.Sharper || index < 0 || s.time.IsZero() {
		return nil
	}
	fails := func(other setting) bool { return b.Always(l.Replacing(index, other), l.Failure()) }
	var milder []setting
	if s.zone != "" {
		if lo.EveryBy(hours(b.Now, s.zone), func(m moment) bool { return fails(setting{moment: m}) }) {
			milder = append(milder, setting{moment: moment{zone: s.zone}})
		}
		milder = append(milder, s.at(moment{time: s.time.UTC(), name: "at that moment"}))
	}
	if all := ends(b.Now); s.moment == lo.LastOrEmpty(all) {
		milder = lo.Map(all[:len(all)-1], func(m moment, _ int) setting { return s.at(m) })
	}
	if mildest, found := lo.Find(milder, fails); found {
		return []search.Candidate{l.Replacing(index, mildest)}
	}
	return nil
}

// Explain gives the readings around the moment.
func (Cause) Explain(b *pins.Bench, l *search.Lead) *pins.Account {
	const around = 3
	s, index := settingOf(l)
	if index < 0 {
		return nil
	} else if s.time.IsZero() {
		return &pins.Account{Ways: [][]search.Change{{s}}}
	}
	readings, account := b.Events(l.Candidate, pin.Clock), new(pins.Account)
	at := slices.IndexFunc(readings, func(e pin.Event) bool { return e.Value == s.time.UTC().Format(time.RFC3339Nano) })
	for _, e := range readings[max(at-around+1, 0):min(at+around+1, len(readings))] {
		read, _ := time.Parse(time.RFC3339Nano, e.Value) // the pin wrote it
		account.Spots = append(account.Spots, pins.Spot{Site: b.SiteOf(e.Place), Note: "reads " + read.In(s.time.Location()).Format(time.RFC3339Nano)})
	}
	return account
}
