package hunt

import (
	"fmt"
	"strings"

	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// lanes sets a trial that passed beside one that failed.
func lanes(f Finding) page.Lanes {
	both := page.Lanes{Who: "process", What: "call"}
	if f.Late != nil {
		both.Who, both.What = place.Thread(f.Late.Site), "statement"
	}
	add := func(caption string, events []place.Event, roles map[*End]string) {
		lane := page.Lane{Caption: caption}
		for _, e := range events {
			step := page.Step{MS: fmt.Sprintf("%.2f", e.AtMS), Who: e.Process, What: e.Call, Note: string(e.Mark), Aimed: e.Mark != ""}
			for _, end := range []*End{f.Wait, f.First} {
				if end != nil && step.Note == "" && strings.HasPrefix(e.Call, end.File+":") && strings.HasSuffix(e.Call, " "+end.Text) {
					step.Note = roles[end]
				}
			}
			lane.Steps = append(lane.Steps, step)
		}
		if len(events) > 0 {
			both.Lanes = append(both.Lanes, lane)
		}
	}
	add("A trial that passed:", f.Passing, map[*End]string{f.First: "the other end"})
	add("A trial that failed:", f.Failing, map[*End]string{f.First: "runs first", f.Wait: "too short"})
	return both
}
