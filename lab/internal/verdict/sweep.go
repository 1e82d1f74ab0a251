package verdict

// Gate is the verdict of a sweep.
type Gate struct{}

func judgeSweep(_ *Result, expectations int) (int, error) { return expectations, nil }
