package report

import "github.com/racelab/racelab/lab/internal/verdict"

func bisectPage(*verdict.Result) Page { return Page{} }
