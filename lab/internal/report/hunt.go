package report

import "github.com/racelab/racelab/lab/internal/verdict"

func huntPage(*verdict.Result) Page { return Page{} }
