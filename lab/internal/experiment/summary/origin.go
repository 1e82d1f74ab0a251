package summary

import (
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/store"
)

// Origin is what ran where. Its hosts have no names.
type Origin struct {
	Version    string       `json:"racelab"`
	Started    time.Time    `json:"started"`
	Seed       uint64       `json:"seed"`
	Hosts      []store.Host `json:"hosts"`
	Processors []string     `json:"processors"`
	Images     []Image      `json:"images"`
	// Revisions are by the subject's id.
	Revisions map[string]store.Revision `json:"revisions"`
}

// Image is one that trials ran in.
type Image struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	Tool string `json:"tool,omitempty"` // the version and the build of its pinned tool
	// Versions are those of its system, runtimes and added packages.
	Versions []string `json:"versions,omitempty"`
}

func originOf(run *store.Run) Origin {
	m := run.Manifest
	origin := Origin{Version: m.Version, Started: m.Started, Seed: m.Seed, Hosts: m.NamelessHosts(), Revisions: map[string]store.Revision{}}
	for _, c := range run.Containers {
		origin.Processors = append(origin.Processors, c.Observed.CPUModel)
		origin.Images = append(origin.Images, Image{c.Image, c.ImageID, c.Tool(), c.Observed.Versions})
	}
	origin.Processors = lo.Uniq(lo.Compact(origin.Processors))
	origin.Images = lo.UniqBy(origin.Images, func(i Image) [3]string { return [3]string{i.Name, i.ID, i.Tool} })
	for _, subject := range m.Subjects {
		if subject.Revision != nil {
			origin.Revisions[subject.ID] = *subject.Revision
		}
	}
	return origin
}
