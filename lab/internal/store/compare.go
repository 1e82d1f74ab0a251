package store

// ComparisonFile holds a Comparison, in the run's directory.
const ComparisonFile = "compare.json"

// The arms of a comparison.
const (
	BaseArm = "base"
	HeadArm = "head"
	// UnbrokenArm is the head as the control of its breaks. Its trials are apart from those of HeadArm.
	UnbrokenArm = "unbroken"
)

// Comparison is what compare was asked. It is stored before the first trial; the answer comes from the trials.
type Comparison struct {
	Format int `json:"format"`
	// Base and Head are the revisions as typed. Base is empty where only breaks were tried.
	Base         string  `json:"base,omitempty"`
	Head         string  `json:"head"`
	Trials       int     `json:"trials,omitempty"` // of each cell; 0 runs until it can tell
	Below        float64 `json:"below"`
	Margin       float64 `json:"margin"`
	RequireFixed bool    `json:"require_fixed,omitempty"`
	Breaks       []Break `json:"breaks,omitempty"`
}

// Break is a patch that was applied alone to the head.
type Break struct {
	Patch string `json:"patch"` // the file's name
	Arm   string `json:"arm"`
}
