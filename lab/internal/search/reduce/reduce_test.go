package reduce

import (
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
)

func TestAListIsCutDownToWhatTheFailureNeeds(t *testing.T) {
	for _, needed := range [][]int{{0}, {199}, {77}, {3, 190}, {10, 11}, {5, 90, 160}} {
		for _, atOnce := range []int{1, 6} {
			tried := 0
			kept := Fewest(lo.Range(200), atOnce, 1000, func(lists [][]int) int {
				tried += len(lists)
				return slices.IndexFunc(lists, func(list []int) bool { return lo.Every(list, needed) })
			})
			assert.Equal(t, needed, kept)
			assert.Less(t, tried, 20*len(needed)*len(needed)*len(needed)+20, needed)
		}
	}
}

func TestCuttingDownEndsAfterSoManyTries(t *testing.T) {
	tried := 0
	kept := Fewest(lo.Range(1000), 2, 30, func(lists [][]int) int {
		tried += len(lists)
		return -1
	})
	assert.Len(t, kept, 1000)
	assert.Less(t, tried, 70)
}

func TestTheLastItemThatWorksIsFound(t *testing.T) {
	for last := range 50 {
		found := LastThatWork(50, 3, 12, func(indexes []int) []bool {
			return lo.Map(indexes, func(i, _ int) bool { return i <= last })
		})
		assert.Equal(t, last, found[0])
	}
	assert.Empty(t, LastThatWork(50, 3, 12, func(indexes []int) []bool { return make([]bool, len(indexes)) }))
}
