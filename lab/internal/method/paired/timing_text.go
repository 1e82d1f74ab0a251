package paired

import (
	"fmt"
	"math"
	"strconv"

	"github.com/racelab/racelab/lab/internal/report/page"
)

// Millis writes a median.
func (n Number) Millis() string {
	if math.IsNaN(float64(n)) {
		return page.Unknown
	}
	return page.Millis(float64(n))
}

// factor writes a ratio to three digits, rounded as given.
func (n Number) factor(round func(float64) float64) string {
	switch {
	case math.IsInf(float64(n), 1):
		return "timeout"
	case n == 0:
		return "0"
	}
	decimals := max(0, 2-int(math.Floor(math.Log10(float64(n)))))
	scale := math.Pow10(decimals)
	return page.TrimZeros(strconv.FormatFloat(round(float64(n)*scale)/scale, 'f', decimals, 64))
}

// HasInterval reports whether there were enough rounds for one.
func (r Ratio) HasInterval() bool { return r.Low > 0 || !math.IsInf(float64(r.High), 1) }

// Text writes the ratio and any interval: "1.52x (1.41-1.66)". A median that timed out has no ratio.
func (r Ratio) Text() string {
	if r.Rounds == 0 || math.IsInf(float64(r.FirstMS+r.SecondMS), 1) {
		return page.Unknown
	}
	text := r.Ratio.factor(math.Round) + "x"
	if r.HasInterval() {
		text += fmt.Sprintf(" (%s-%s)", r.Low.factor(math.Floor), r.High.factor(math.Ceil))
	}
	return text
}

func (r Ratio) aside() string {
	if text := r.Text(); text != page.Unknown {
		return ", a ratio of " + text
	}
	return ""
}

func (t Timing) subject() string {
	if t.OfFailures {
		return t.Name + ", where it failed,"
	}
	return t.Name
}

// Brief fits a line of progress.
func (r Ratio) Brief() string {
	return fmt.Sprintf("%s %s against %s", r.Name, r.FirstMS.Millis(), r.SecondMS.Millis())
}

// Between is a clause that gives each median its place, such as "in the base".
func (r Ratio) Between(first, second string) string {
	switch {
	case r.Rounds == 0:
		return fmt.Sprintf("no round timed %s both %s and %s", r.Name, first, second)
	case r.BothTimedOut():
		return fmt.Sprintf("%s timed out both %s and %s", r.Name, first, second)
	}
	return fmt.Sprintf("the %s of %s is %s %s and %s %s%s", r.Figure(), r.subject(), r.FirstMS.Length(), first, r.SecondMS.Length(), second, r.aside())
}

// Move is a clause for a median that is known to have moved.
func (r Ratio) Move() string {
	verb := "rose"
	if r.Ratio < 1 {
		verb = "fell"
	}
	return fmt.Sprintf("the %s of %s %s from %s to %s%s", r.Figure(), r.subject(), verb, r.FirstMS.Length(), r.SecondMS.Length(), r.aside())
}

// Length is Millis for a sentence.
func (n Number) Length() string {
	if math.IsInf(float64(n), 1) {
		return "a timeout"
	}
	return n.Millis()
}
