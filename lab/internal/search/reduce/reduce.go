// Package reduce cuts a list down to the few of its items that a failure needs.
package reduce

import "slices"

// A Try runs some lists, at once if it can, and gives the index of one that failed, or -1.
type Try[T any] func(lists [][]T) int

// Fewest is delta debugging. It starts with as many parts as can be tried at once, and gives up after
// trying so many lists. Later items are tried first, since they are nearer to the failure.
func Fewest[T any](items []T, atOnce, mostTried int, try Try[T]) []T {
	for parts := max(atOnce, 2); len(items) > 1 && mostTried > 0; {
		parts = min(parts, len(items))
		var alone, without [][]T
		for i := parts - 1; i >= 0; i-- {
			from, to := i*len(items)/parts, (i+1)*len(items)/parts
			alone = append(alone, items[from:to:to])
			without = slices.Insert(without, 0, slices.Concat(items[:from], items[to:]))
		}
		mostTried -= parts
		if i := try(alone); i >= 0 {
			items, parts = alone[i], max(atOnce, 2)
			continue
		}
		if parts > 2 { // of two, each is the other's rest
			mostTried -= parts
			if i := try(without); i >= 0 {
				items, parts = without[i], parts-1
				continue
			}
		}
		if parts == len(items) {
			break
		}
		parts *= 2
	}
	return items
}

// LastThatWork searches so many items, of which mostly the first few work. It gives the indexes of those
// that it saw work, the last first.
func LastThatWork(count, atOnce, rounds int, work func(indexes []int) []bool) (found []int) {
	from, to := 0, count
	for round := 0; round < rounds && from < to; round++ {
		var indexes []int
		for i, n := 0, min(max(atOnce, 3), to-from); i < n; i++ {
			share := float64(i) / float64(max(n-1, 1))
			if round == 0 {
				share *= share * share // most windows are short
			}
			indexes = append(indexes, from+max(i, int(share*float64(to-from-1))))
		}
		indexes = slices.Compact(indexes)
		bounds, next := append(slices.Clone(indexes), to), 0
		for n, works := range work(indexes) {
			if works {
				found, from, next = slices.Insert(found, 0, indexes[n]), indexes[n]+1, n+1
			}
		}
		to = bounds[next]
	}
	return found
}
