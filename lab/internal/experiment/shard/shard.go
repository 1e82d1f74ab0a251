// Package shard splits a plan over machines that share nothing. store.Merge joins their runs again.
package shard

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

const maxShards = 1000

// Shard is one part of a plan, counted from 1. Its zero value is the whole plan. It serves as a flag.
type Shard struct{ Part, Of int }

// Set reads I/N.
func (s *Shard) Set(text string) error {
	part, of, _ := strings.Cut(text, "/")
	i, badPart := strconv.Atoi(strings.TrimSpace(part))
	n, badOf := strconv.Atoi(strings.TrimSpace(of))
	if badPart != nil || badOf != nil || i < 1 || i > n || n > maxShards {
		return fault.Inputf("a shard is I/N, with I from 1 to N and N at most %d, such as 2/4", maxShards)
	}
	*s = Shard{i, n}
	return nil
}

// Type implements a flag's value.
func (s *Shard) Type() string { return "I/N" }

func (s *Shard) String() string {
	if s.Of == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Part, s.Of)
}

// Pick gives the shard's items, in their order. Items with one key stay together. The split depends
// on the set of keys alone, so machines agree on it.
func Pick[T any](s Shard, items []T, key func(T) string) []T {
	if s.Of == 0 {
		return items
	}
	keys := slices.Sorted(maps.Keys(lo.KeyBy(items, key)))
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		place, _ := slices.BinarySearch(keys, key(item))
		return place%s.Of != s.Part-1
	})
}

// Stored is what the run's manifest says of the shard: nil for the whole plan. Only shards with the
// same hash of the plan can be merged.
func (s *Shard) Stored(planHash string) *store.Shards {
	if s.Of == 0 {
		return nil
	}
	return &store.Shards{Plan: planHash, Of: s.Of, Parts: []int{s.Part}}
}

// Split picks the shard's cells, with all arms of a scenario's condition together. The context is
// whatever else the shards must agree on.
func (s *Shard) Split(cells []*plan.Cell, context string) ([]*plan.Cell, *store.Shards) {
	// Dealing in written order would give one shard all the slow values of the last axis.
	group := func(c *plan.Cell) string { return c.Scenario + "/" + Hash(c.Condition.String()) }
	return Pick(*s, cells, group), s.Stored(PlanHash(cells, context))
}

// Hash is a short hash of some texts, in any order.
func Hash(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(texts)), "")))
	return fmt.Sprintf("%x", sum[:8])
}

// PlanHash tells whether two plans have the same cells and context.
func PlanHash(cells []*plan.Cell, context string) string {
	lines := []string{context}
	for _, cell := range cells {
		lines = append(lines, fmt.Sprintln(cell.ID, cell.Planned, cell.Expect, history.Definition(cell.Subject.Scenario, cell.StepsFrom)))
	}
	return Hash(lines...)
}
