package store

// SweepFile says which file a sweep's run came from. It has no absolute path, since a CI runner may
// restore its results, and check out its code, somewhere else each night.
type SweepFile struct {
	Name        string `json:"name"`
	Path        string `json:"path"`             // from its repository's root, or as given outside of one
	Remote      string `json:"remote,omitempty"` // a hash of the repository's address
	FirstCommit string `json:"first_commit,omitempty"`
	FromResults string `json:"from_results"` // a hash of the path to it from the directory of runs
}

// Is tells whether two are one file: it lies at the same place in one project, or beside the results.
// Nothing is the file of a run that does not name one.
func (s *SweepFile) Is(other *SweepFile) bool {
	switch {
	case s == nil || other == nil || s.Name != other.Name:
		return false
	case s.Remote != "" && other.Remote != "":
		return s.Remote == other.Remote && s.Path == other.Path
	}
	return s.FromResults == other.FromResults || s.FirstCommit != "" && s.FirstCommit == other.FirstCommit && s.Path == other.Path
}
