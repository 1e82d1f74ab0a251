package verdict

// Comparison is the verdict of compare. Its fields stand at the top of the JSON document.
type Comparison struct {
	Verdict string `json:"verdict"`
}

func judgeComparison(*Result) (int, error) { return ExitInconclusive, nil }
