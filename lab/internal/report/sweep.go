package report

import "github.com/racelab/racelab/lab/internal/verdict"

func sweepPage(*verdict.Result) Page { return Page{} }
