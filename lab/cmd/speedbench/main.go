// Command speedbench times racelab beside its peers, in the same image and limits, taking turns.
// Run it from the repository's root, on a quiet machine with a local engine:
//
//	go run ./lab/cmd/speedbench [-rounds 5] [loop|start|respawn|jobs|jobs-tmux|report ...]
//
// It prints a Markdown table of ratios, and exits 1 if one misses its target.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/stats"
)

// contest is one row of the table.
type contest struct {
	name, work, target string
	// sides are the commands: racelab's first, then what it is compared with.
	sides func(*bench) ([]side, error)
	judge func(sides []side) (remark string, met bool)
}

type side struct {
	name string
	args []string

	seconds []float64
	outputs [][]byte
	peakMB  float64
}

func (s side) median() float64 { return stats.Median(slices.Sorted(slices.Values(s.seconds))) }

func main() {
	rounds := flag.Int("rounds", 5, "times to run each side")
	flag.Parse()
	log.SetFlags(0)
	allMet, err := run(*rounds, flag.Args())
	if err != nil {
		log.Fatal("speedbench: ", err)
	}
	if !allMet {
		os.Exit(1)
	}
}

func run(rounds int, names []string) (allMet bool, err error) {
	b, err := newBench()
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(b.dir)
	fmt.Print("| work | racelab | against | ratio | target | met |\n|---|---|---|---|---|---|\n")
	allMet = true
	for _, c := range contests {
		if len(names) > 0 && !slices.Contains(names, c.name) {
			continue
		}
		sides, err := c.sides(b)
		if err == nil {
			err = b.alternate(sides, rounds)
		}
		if err != nil {
			return false, fmt.Errorf("%s: %w", c.name, err)
		}
		var against []string
		for _, peer := range sides[1:] {
			against = append(against, fmt.Sprintf("%s: %.2f s", peer.name, peer.median()))
		}
		remark, met := c.judge(sides)
		allMet = allMet && met
		fmt.Printf("| %s | %.2f s | %s | %s | %s | %s |\n", c.work, sides[0].median(), strings.Join(against, "; "), remark, c.target, map[bool]string{true: "yes", false: "no"}[met])
	}
	return allMet, nil
}

// alternate starts each round with another side. The first round only warms caches.
func (b *bench) alternate(sides []side, rounds int) error {
	for round := range rounds + 1 {
		for turn := range sides {
			s := &sides[(round+turn)%len(sides)]
			start := time.Now()
			output, peakMB, err := b.run(s.args...)
			if err != nil {
				return err
			}
			if round > 0 {
				s.seconds, s.outputs, s.peakMB = append(s.seconds, time.Since(start).Seconds()), append(s.outputs, output), max(s.peakMB, peakMB)
			}
		}
	}
	return nil
}
