package store

// BisectionFile holds a Bisection, in the run's directory.
const BisectionFile = "bisect.json"

// Bisection is the history that bisect searched. The answer comes from the trials.
type Bisection struct {
	Format  int      `json:"format"`
	Commits []Commit `json:"commits"` // from the good end to the bad
}

// Commit is one commit of a bisected history.
type Commit struct {
	SHA     string `json:"sha"`
	Subject string `json:"subject"`           // the first line of its message
	Cell    string `json:"cell,omitempty"`    // empty until it is built
	Skipped string `json:"skipped,omitempty"` // why it cannot be measured
}

// Short is enough of the hash to name the commit.
func (c Commit) Short() string { return c.SHA[:min(len(c.SHA), 12)] }
