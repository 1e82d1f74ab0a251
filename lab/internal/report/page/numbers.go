package page

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

// Unknown stands in a table for a figure that was not measured.
const Unknown = "-"

// Percent writes a fraction. It takes the digits that it needs to tell a rate from 0% and from 100%.
func Percent(rate float64) string { return percentDigits(rate) + "%" }

func percentDigits(rate float64) string {
	percent := 100 * rate
	decimals := 0
	size := math.Abs(percent)
	if edge := min(size, math.Abs(100-size)); edge > 0 && (size < 10 || edge < 2) {
		decimals = max(1, int(math.Ceil(-math.Log10(edge))))
	}
	return TrimZeros(strconv.FormatFloat(percent, 'f', decimals, 64))
}

// TrimZeros drops the zeros that end a decimal fraction.
func TrimZeros(number string) string {
	if !strings.Contains(number, ".") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

// Rate writes failures of trials, the rate and its interval: "197/200 98.5% (96-99.7)".
func Rate(c summary.Counts) string {
	if c.Rate == nil {
		return "no trials"
	}
	return fmt.Sprintf("%s %s (%s)", Fraction(c), Percent(*c.Rate), RateInterval(c))
}

// Fraction writes failures of trials.
func Fraction(c summary.Counts) string { return fmt.Sprintf("%d/%d", c.Failures, c.Trials) }

// RateInterval writes a rate's interval, in percent.
func RateInterval(c summary.Counts) string {
	return percentDigits(*c.RateLow) + "-" + percentDigits(*c.RateHigh)
}

// Millis writes a time to three digits, in milliseconds or, from one second, in seconds.
func Millis(ms float64) string {
	if math.IsInf(ms, 1) {
		return "timed out"
	}
	scale, unit := timeUnit(ms)
	return threeDigits(ms/scale) + " " + unit
}

func timeUnit(ms float64) (scale float64, unit string) {
	if math.Abs(ms) >= 999.5 {
		return 1000, "s"
	}
	return 1, "ms"
}

func threeDigits(x float64) string {
	if x == 0 {
		return "0"
	}
	decimals := max(0, 2-int(math.Floor(math.Log10(math.Abs(x)))))
	if math.Abs(x) < 1 {
		decimals--
	}
	return TrimZeros(strconv.FormatFloat(x, 'f', decimals, 64))
}

// Median writes a latency's median and its interval: "10.2 ms (9.9-10.6)".
func Median(l summary.Latency) string {
	if l.MedianMS == nil {
		return MedianIn(l, 1, "")
	}
	scale, unit := timeUnit(*l.MedianMS)
	return MedianIn(l, scale, " "+unit)
}

// MedianIn is Median in a given unit, of scale milliseconds.
func MedianIn(l summary.Latency, scale float64, unit string) string {
	switch {
	case l.N == 0:
		return Unknown
	case l.MedianMS == nil:
		return "timed out"
	case l.LowMS == nil:
		return threeDigits(*l.MedianMS/scale) + unit
	}
	high := "timeout"
	if l.HighMS != nil {
		high = threeDigits(*l.HighMS / scale)
	}
	return fmt.Sprintf("%s%s (%s-%s)", threeDigits(*l.MedianMS/scale), unit, threeDigits(*l.LowMS/scale), high)
}

// Quantity writes "1 cell" or "2 cells".
func Quantity(n int, noun string) string {
	return fmt.Sprintf("%d %s", n, english.PluralWord(n, noun, noun+"s"))
}

// Capped is the first few of a list, and a count of the rest.
func Capped(items []string, most int) List {
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}

// Some is Capped on one line.
func Some(items []string, most int, separator string) string {
	return strings.Join(Capped(items, most), separator)
}

// First is the first few items, and a sentence about the rest, which is empty without any.
func First[T any](items []T, most int, noun string) (first []T, rest Paragraph) {
	if len(items) <= most {
		return items, ""
	}
	return items[:most], Paragraph(Quantity(len(items)-most, "more "+noun) + "; --format json has them all.")
}
