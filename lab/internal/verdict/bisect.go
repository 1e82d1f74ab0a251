package verdict

// Bisection is the verdict of bisect.
type Bisection struct{}

func judgeBisection(*Result) (int, error) { return ExitInconclusive, nil }
