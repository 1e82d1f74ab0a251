package report

import "github.com/racelab/racelab/lab/internal/verdict"

func comparePage(*verdict.Result) Page { return Page{} }
