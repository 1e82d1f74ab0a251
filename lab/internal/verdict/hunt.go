package verdict

func judgeHunt(*Result) (int, error) { return ExitInconclusive, nil }
