package sweep

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

const maxShards = 1000

// Shard is one part of a plan, counted from 1. Its zero value is the whole plan. It serves as a flag.
type Shard struct{ Part, Of int }

// ParseShard reads I/N.
func ParseShard(text string) (Shard, error) {
	part, of, _ := strings.Cut(text, "/")
	i, badPart := strconv.Atoi(strings.TrimSpace(part))
	n, badOf := strconv.Atoi(strings.TrimSpace(of))
	if badPart != nil || badOf != nil || i < 1 || i > n || n > maxShards {
		return Shard{}, fault.Inputf("a shard is I/N, with I from 1 to N and N at most %d, such as 2/4", maxShards)
	}
	return Shard{i, n}, nil
}

// Set implements a flag's value.
func (s *Shard) Set(text string) (err error) {
	*s, err = ParseShard(text)
	return err
}

// Type implements a flag's value.
func (s *Shard) Type() string { return "I/N" }

func (s *Shard) String() string {
	if s.Of == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Part, s.Of)
}

// Split picks the shard's cells, and gives what its manifest says of it: nil for the whole plan.
// All arms of a scenario's condition stay together. The split depends on the cells' ids alone, so
// machines agree on it with nothing shared. Shards whose context differs cannot be merged.
func (s *Shard) Split(cells []*plan.Cell, context string) ([]*plan.Cell, *store.Shards) {
	if s.Of == 0 {
		return cells, nil
	}
	// Dealing in written order would give one shard all the slow values of the last axis.
	group := func(c *plan.Cell) string { return c.Scenario + "/" + digest(c.Condition.String()) }
	groups := make([]string, len(cells))
	for i, cell := range cells {
		groups[i] = group(cell)
	}
	slices.Sort(groups)
	groups = slices.Compact(groups)
	mine := slices.DeleteFunc(slices.Clone(cells), func(c *plan.Cell) bool {
		place, _ := slices.BinarySearch(groups, group(c))
		return place%s.Of != s.Part-1
	})
	return mine, &store.Shards{Plan: planHash(cells, context), Of: s.Of, Parts: []int{s.Part}}
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

func planHash(cells []*plan.Cell, context string) string {
	lines := []string{context}
	for _, cell := range cells {
		lines = append(lines, fmt.Sprintln(cell.ID, cell.Planned, cell.Expect, history.Definition(cell.Subject.Scenario, cell.StepsFrom)))
	}
	slices.Sort(lines)
	return digest(strings.Join(lines, ""))
}
