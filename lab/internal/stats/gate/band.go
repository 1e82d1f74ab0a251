package gate

import "github.com/racelab/racelab/lab/internal/stats"

// Band is how far a cell may move from its stored figures and stay green, when the baseline's build
// cannot be run. Its zero value allows no more than the screen does.
type Band struct {
	Rate   float64 `json:"rate"`   // added to the bound of the stored rate's interval
	Median float64 `json:"median"` // a factor
}

// drift is more than a host changes from one night to another.
var drift = change{odds: 15, median: 10}

func (m Move) outside(band Band, tonight, stored Sample) bool {
	var low, high float64
	if m.Measure == Rate {
		interval := stats.ClopperPearson(stored.Failures, stored.Trials)
		low, high = interval.Low-band.Rate, interval.High+band.Rate
	} else {
		median, factor := stored.Value(m.Measure), max(band.Median, 1)
		low, high = min(median/factor, median-noiseMS), max(median*factor, median+noiseMS)
	}
	value := tonight.Value(m.Measure)
	return m.Worse && value > high || !m.Worse && value < low
}

// aboveSmall stands in for the screen and for outside where the stored sample is small. Its interval would cover any rate.
func (m Move) aboveSmall(band Band, tonight, stored Sample) bool {
	if m.Measure == Rate {
		return tonight.Value(Rate) > stored.Value(Rate)+band.Rate
	}
	return screenChange.exceeds(tonight, stored, m.Measure) && m.outside(band, tonight, stored)
}

// alone is a round's vote when only tonight's build ran: for a move that no drift explains.
func (m Move) alone(rule Rule, band Band, tonight, stored Sample) vote {
	// The stored median was a failure's, and tonight's may be a pass's.
	_, isSplit := tonight.Split[m.Measure.Latency]
	unlike := rule > SecondRule && isSplit && stored.Value(Rate) >= 0.5 && tonight.Value(Rate) < stored.Value(Rate)
	if unlike || tonight.Count(m.Measure) == 0 {
		return abstains
	}
	if !m.outside(band, tonight, stored) {
		return voteOf(false)
	}
	if m.Measure != Rate {
		high, low := m.ordered(tonight, stored)
		return voteOf(drift.exceeds(high, low, m.Measure))
	}
	odds := func(rate float64) float64 { return rate / (1 - rate) }
	interval := stats.ClopperPearson(stored.Failures, stored.Trials)
	if m.Worse {
		return voteOf(tonight.odds() > drift.odds*odds(interval.High))
	}
	return voteOf(tonight.odds() < odds(interval.Low)/drift.odds)
}
