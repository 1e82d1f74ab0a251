package report

import (
	"slices"

	"github.com/racelab/racelab/lab/internal/report/page"
)

// htmlStep has a track, so that the eye can follow one goroutine down a lane.
type htmlStep struct {
	page.Step
	Track int
	Turn  bool // another ran the step before
}

// htmlSteps starts with the track of the aimed step, which every lane has. Names differ from trial to trial.
func htmlSteps(lane page.Lane) (steps []htmlStep) {
	const tracks = 4
	var seen []string
	if i := slices.IndexFunc(lane.Steps, func(s page.Step) bool { return s.Aimed }); i >= 0 {
		seen = append(seen, lane.Steps[i].Who)
	}
	for i, step := range lane.Steps {
		if !slices.Contains(seen, step.Who) {
			seen = append(seen, step.Who)
		}
		steps = append(steps, htmlStep{step, min(slices.Index(seen, step.Who), tracks-1), i == 0 || lane.Steps[i-1].Who != step.Who})
	}
	return steps
}
