package docker

import (
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// resultOf restates a trial that the agent has judged.
func resultOf(seen *wire.Trial) experiment.Result {
	result := experiment.Result{Text: seen.Output, Calls: seen.Calls, Trace: seen.Trace, Skipping: seen.Skipping, Bubbled: seen.Bubbled, Events: seen.Events, Trial: store.Trial{
		Status:    store.Status(seen.Status),
		Outcome:   seen.Outcome,
		MS:        wire.Milliseconds(seen.Duration),
		TimedOut:  seen.TimedOut,
		Signature: seen.Signature,
		Masked:    seen.Masked,
		Tests:     seen.Tests,
		Skipped:   seen.Skipped,
		Unnamed:   seen.Unnamed,
		Failure:   seen.Failure,
		Leftovers: seen.Leftovers,
		ShimFired: seen.ShimFired,
		Held:      seen.Held,
		Warnings:  seen.Warnings,
	}}
	if result.Hang = seen.Hang; seen.Hang != nil {
		result.Stuck = seen.Hang.Tests
	}
	for _, latency := range seen.Latencies {
		result.Latencies = append(result.Latencies, store.Latency{
			Name: latency.Name, MS: wire.Milliseconds(latency.Duration),
			ResolutionMS: wire.Milliseconds(latency.Resolution), TimedOut: latency.TimedOut, Failed: latency.Failed,
		})
	}
	if declared, err := htmlindex.Get(seen.Charset); err == nil {
		result.RewriteText(func(text string) string { return recode(text, declared) })
	}
	return result
}

// recode leaves a text alone that cannot have come from a file in that encoding.
func recode(latin1 string, declared encoding.Encoding) string {
	text, _, err := transform.String(transform.Chain(charmap.ISO8859_1.NewEncoder(), declared.NewDecoder()), latin1)
	if err != nil {
		return latin1
	}
	return text
}
