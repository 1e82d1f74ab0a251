package verdict

func judgeExpectations(*Result) int { return ExitInconclusive }
