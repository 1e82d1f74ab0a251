package wire

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/pin"
)

// A Pin fixes one thing that a test would leave to chance.
type Pin struct {
	Kind  pin.Kind `json:"kind"`
	Value string   `json:"value,omitempty"`
	// At is where it applies. It is zero for everywhere.
	At  Site `json:"at,omitzero"`
	Nth int  `json:"nth,omitempty"`
	// Within is how long before its moment a clock starts, or how long repeats may take.
	Within time.Duration `json:"within,omitempty"`
}

// Pinning is a block's pins, with what the host has for them.
type Pinning struct {
	Pins   []Pin    `json:"pins"`
	Tests  []string `json:"tests,omitempty"`  // those of an order
	Zone   []byte   `json:"zone,omitempty"`   // in the format of /usr/share/zoneinfo
	Python string   `json:"python,omitempty"` // a sitecustomize module
}

// MaxPins is how many one condition can have.
const MaxPins = 1024

type pinValue int

const (
	noValue pinValue = iota
	aNumber
	aMoment
	aText
)

// pinForm is what a kind of pin takes.
type pinForm struct {
	value   pinValue
	keys    string
	example string // empty for a kind that only a search uses
	// library says that a Go test needs the changed standard library.
	library bool
}

const siteKeys = "at func text ordinal"

var pinForms = map[pin.Kind]pinForm{
	pin.MapOrder: {aNumber, siteKeys, "map-order=3", true},
	pin.HashSeed: {aNumber, "", "hash-seed=1", false},
	pin.Random:   {aNumber, siteKeys, "random=7", true},
	pin.Clock:    {aMoment, siteKeys + " nth within", "clock=2030-12-31T23:59:59.999Z", true},
	pin.Zone:     {aText, "", "zone=Asia/Kolkata", false},
	pin.Order:    {aText, "", `order="TestB TestA"`, true},
	pin.Collect:  {noValue, siteKeys + " nth", "collect,at=file.go:41", true},
	pin.Port:     {noValue, siteKeys + " nth", "port,at=file.go:41", true},
	pin.DataRace: {noValue, "", "data-race", false},
	pin.Watch:    {library: true},
	pin.Repeat:   {value: aNumber, keys: "within", library: true},
	pin.Count:    {value: aNumber},
	pin.Shuffle:  {value: aNumber},
	pin.GOGC:     {value: aNumber},
}

// NeedsLibrary reports whether a Go test must be built with the changed standard library.
func (p Pin) NeedsLibrary() bool { return pinForms[p.Kind].library }

// Number is the value of a pin that has a number, or a moment in nanoseconds since 1970.
func (p Pin) Number() int64 {
	if moment, err := time.Parse(time.RFC3339Nano, p.Value); err == nil {
		return moment.UnixNano()
	}
	number, _ := strconv.ParseInt(p.Value, 10, 64) // any other reads as 0
	return number
}

// FindPin gives the first pin of a kind.
func FindPin(pins []Pin, kind pin.Kind) (Pin, bool) {
	if i := slices.IndexFunc(pins, func(p Pin) bool { return p.Kind == kind }); i >= 0 {
		return pins[i], true
	}
	return Pin{}, false
}

// ParsePins reads pins such as "map-order=3,at=list.go:13; zone=Asia/Kolkata". Values are quoted as in holds.
func ParsePins(text string) (pins []Pin, err error) {
	for rest := strings.TrimSpace(text); rest != "" && rest != noHolds; rest = strings.TrimSpace(rest) {
		var p Pin
		if p, rest, err = parsePin(rest); err != nil {
			return nil, fmt.Errorf("pin %.200q: %w", text, err)
		}
		if slices.ContainsFunc(pins, p.clashes) {
			return nil, fmt.Errorf("pin %.200q: %s is given twice; the pins of one condition apply together", text, p.Kind)
		}
		if pins = append(pins, p); len(pins) > MaxPins {
			return nil, fmt.Errorf("more than %d pins in one condition", MaxPins)
		}
	}
	return pins, nil
}

func (p Pin) clashes(other Pin) bool {
	return p.Kind == other.Kind && (p.Kind == pin.Clock || p.At == other.At && p.Nth == other.Nth)
}

func parsePin(text string) (p Pin, rest string, err error) {
	end := strings.IndexAny(text+";", "=,;")
	p.Kind, rest = pin.Kind(strings.TrimSpace(text[:end])), text[end:]
	form, known := pinForms[p.Kind]
	if !known {
		return p, "", fmt.Errorf("%q is no kind of pin; the kinds are %s", p.Kind, strings.Join(pinKinds(), ", "))
	}
	if after, hasValue := strings.CutPrefix(rest, "="); hasValue {
		if p.Value, rest, err = cutValue(after); err != nil {
			return p, "", fmt.Errorf("%s: %w", p.Kind, err)
		}
	}
	for strings.HasPrefix(rest, ",") {
		key, after, _ := strings.Cut(rest[1:], "=")
		if key = strings.TrimSpace(key); !slices.Contains(strings.Fields(form.keys), key) {
			return p, "", fmt.Errorf("%s takes no key %q; put a semicolon between two pins", p.Kind, key)
		}
		var value string
		if value, rest, err = cutValue(after); err != nil {
			return p, "", fmt.Errorf("%s: %w", key, err)
		}
		if err := p.set(key, value); err != nil {
			return p, "", err
		}
	}
	return p, strings.TrimPrefix(rest, ";"), p.check(form)
}

func pinKinds() (kinds []string) {
	for kind, form := range pinForms {
		if form.example != "" {
			kinds = append(kinds, string(kind))
		}
	}
	slices.Sort(kinds)
	return kinds
}

func (p *Pin) set(key, value string) (err error) {
	switch key {
	case "nth":
		p.Nth, err = parseCount(key, value)
	case "within":
		p.Within, err = parseLength(key, value)
	default:
		err = p.At.set(key, value)
	}
	return err
}

func (p Pin) check(form pinForm) error {
	// Nanoseconds since 1970 end in 2262.
	const firstYear, lastYear = 1971, 2200
	_, notNumber := strconv.ParseUint(p.Value, 10, 62)
	_, notSeed := strconv.ParseUint(p.Value, 10, 32)
	moment, notMoment := time.Parse(time.RFC3339Nano, p.Value)
	switch {
	case (form.value == noValue) != (p.Value == ""), form.value == aNumber && notNumber != nil, form.value == aMoment && notMoment != nil:
		return fmt.Errorf("write it as in %s", form.example)
	case p.Kind == pin.HashSeed && notSeed != nil:
		return errors.New("a hash seed is at most 4294967295")
	case form.value == aMoment && (moment.Year() < firstYear || moment.Year() > lastYear):
		return fmt.Errorf("the year must be from %d to %d", firstYear, lastYear)
	case p.At != Site{} && (p.At.File == "" || p.At.Line == 0 && p.At.Text == ""):
		return errors.New("say which statement, as in at=queue.go:41")
	}
	return nil
}

// FormatPins spells pins in the one way that ParsePins reads back equal.
func FormatPins(pins []Pin) string { return formatList(pins) }

func (p Pin) String() string {
	text := string(p.Kind)
	if strings.ContainsFunc(p.Value, needsQuotes) {
		text += "=" + strconv.Quote(p.Value)
	} else if p.Value != "" {
		text += "=" + p.Value
	}
	if keys := (Hold{At: p.At, First: p.Nth, Last: p.Nth}).String(); keys != "" {
		text += "," + keys
	}
	if p.Within > 0 {
		text += ",within=" + p.Within.String()
	}
	return text
}
