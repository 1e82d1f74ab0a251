package store

// RepeatFile contains a Repeat, in the directory of a run that repeats another.
const RepeatFile = "repeat.json"

// Repeat is what the earlier run counted, so that the two can be compared with each other without it.
type Repeat struct {
	Format int            `json:"format"`
	Of     string         `json:"of"` // the earlier run's directory, without its path
	Hosts  []Host         `json:"hosts"`
	Cells  []RepeatedCell `json:"cells"`
}

// RepeatedCell is one cell's earlier counts.
type RepeatedCell struct {
	ID       string `json:"id"`
	Trials   int    `json:"trials"`
	Failures int    `json:"failures"`
}
