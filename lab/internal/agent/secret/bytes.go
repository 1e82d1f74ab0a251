package secret

import (
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

var (
	// byteList is how Go, Rust, Java and Node print bytes: as numbers, in decimal or in hexadecimal.
	byteList   = lazy.Regexp(`\b(?:(?:0x)?[[:xdigit:]]{2,3},?\s+){7,}(?:0x)?[[:xdigit:]]{2,3}\b`)
	listedByte = lazy.Regexp(`(?:0x)?([[:xdigit:]]+)`)
	// dumpLine is one of hex.Dump, which testify prints for bytes that differ.
	dumpLine = lazy.Regexp(`[[:xdigit:]]{8}  ((?:[[:xdigit:]]{2} +){1,16})\|.{1,16}\|`)
)

// inBytes finds values in bytes that were printed as numbers. No text is such a list by chance, so a part of a value will do.
func (m *Mask) inBytes(text string) (spans []span) {
	if len(m.runs) == 0 {
		return nil
	}
	for _, list := range byteList().FindAllStringIndex(text, -1) {
		numbers := listedByte().FindAllStringSubmatchIndex(text[list[0]:list[1]], -1)
		for _, base := range []int{10, 16} {
			var read decoded
			for _, at := range numbers {
				read.add(text[list[0]+at[2]:list[0]+at[3]], base, span{start: list[0] + at[0], end: list[0] + at[1]})
			}
			spans = append(spans, read.runsOf(m)...)
		}
	}
	if !strings.Contains(text, " |") {
		return spans
	}
	// A line has its bytes as text too, so it goes whole.
	var dump decoded
	for _, line := range dumpLine().FindAllStringSubmatchIndex(text, -1) {
		for number := range strings.FieldsSeq(text[line[2]:line[3]]) {
			dump.add(number, 16, span{start: line[2], end: line[1]})
		}
	}
	return append(spans, dump.runsOf(m)...)
}

// decoded is bytes, each with the place where it was printed.
type decoded struct {
	bytes []byte
	at    []span
}

func (d *decoded) add(number string, base int, at span) {
	b, _ := strconv.ParseUint(number, base, 8) // what is no byte matches no value either way
	d.bytes, d.at = append(d.bytes, byte(b)), append(d.at, at)
}

func (d *decoded) runsOf(m *Mask) (spans []span) {
	for end := Distinctive; end <= len(d.bytes); end++ {
		if with, found := m.runs[string(d.bytes[end-Distinctive:end])]; found {
			spans = append(spans, span{d.at[end-Distinctive].start, d.at[end-1].end, with})
		}
	}
	return spans
}
