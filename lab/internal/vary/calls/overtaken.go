package calls

import (
	"time"

	"github.com/racelab/racelab/lab/internal/vary/place"
)

// favourOvertaken puts first the calls that came late in the trials that failed by chance.
func favourOvertaken(places []*place.Place, failed, passed []Trace) []*place.Place {
	const mostCompared, fewestTrials = 400, 2
	if len(failed) < fewestTrials || len(passed) < fewestTrials || len(places) == 0 {
		return places
	}
	compared, top := places[:min(len(places), mostCompared)], places[0].Score
	contrast := place.Contrast{Failed: timesOf(compared, failed), Passed: timesOf(compared, passed)}
	for i, p := range compared {
		// A pool gives the same call to any of its threads, and a call that a trial lacks shows only how it ended.
		isRival := func(other int) bool {
			return compared[other].Hold.On != p.Hold.On && contrast.InAll(i) && contrast.InAll(other)
		}
		if score := contrast.Overtaken(i, isRival); score >= place.Telling {
			p.Score = top * (1 + score)
		}
	}
	return place.Ranked(places)
}

func timesOf(places []*place.Place, traces []Trace) (times [][]time.Duration) {
	for _, calls := range traces {
		at := make([]time.Duration, len(places))
		for i, p := range places {
			if matches := calls.Occurrences(p.Hold); len(matches) >= max(p.Hold.First, 1) {
				at[i] = calls[matches[max(p.Hold.First, 1)-1]].At
			} else {
				at[i] = place.Never
			}
		}
		times = append(times, at)
	}
	return times
}
