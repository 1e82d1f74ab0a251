package cli

import (
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// byteSize is a flag such as 512m.
type byteSize int64

func (s *byteSize) Type() string { return "size" }

func (s *byteSize) String() string {
	if *s == 0 {
		return ""
	}
	return units.BytesSize(float64(*s))
}

func (s *byteSize) Set(text string) error {
	size, err := units.RAMInBytes(text)
	if err != nil || size <= 0 {
		return fault.Inputf("want a size such as 512m or 2g")
	}
	*s = byteSize(size)
	return nil
}

// rateFlag is a fraction, written 0.05 or 5%.
type rateFlag float64

func (r *rateFlag) Type() string { return "rate" }

func (r *rateFlag) String() string { return page.Percent(float64(*r)) }

func (r *rateFlag) Set(text string) error {
	rate, ok := condition.ParseRate(text)
	if !ok || rate == 0 || rate == 1 {
		return fault.Inputf("want a rate between 0 and 1, such as 0.05 or 5%%")
	}
	*r = rateFlag(rate)
	return nil
}

// formatFlag is --format, with --json as a shorthand.
type formatFlag struct {
	known []string
	name  string
	json  bool
}

func (f *formatFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "format", "text", "one of "+strings.Join(f.known, ", "))
	cmd.Flags().BoolVar(&f.json, "json", false, "the same as --format json")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if f.json {
			f.name = "json"
		}
		if !slices.Contains(f.known, f.name) {
			return fault.Inputf("unknown format `%s`; use one of %s", f.name, strings.Join(f.known, ", "))
		}
		return nil
	}
}

func outFlag(cmd *cobra.Command, out *string) {
	cmd.Flags().StringVar(out, "out", defaultResults, "the `directory` that contains the runs")
}
