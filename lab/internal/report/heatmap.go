package report

import (
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/report/page"
)

// heatShape is all of a row that has one shade, as an SVG path in which each column is one wide.
type heatShape struct {
	Shade page.Shade
	Path  string
}

// heatShapes joins neighbours of one shade, which keeps a year of a large sweep small.
func heatShapes(shades []page.Shade) []heatShape {
	paths := map[page.Shade][]byte{}
	for start, end := 0, 0; start < len(shades); start = end {
		shade := shades[start]
		for end < len(shades) && shades[end] == shade {
			end++
		}
		if shade != "" {
			paths[shade] = fmt.Appendf(paths[shade], "M%d 0H%dV1H%dz", start, end, start)
		}
	}
	return lo.Map(slices.Sorted(maps.Keys(paths)), func(shade page.Shade, _ int) heatShape {
		return heatShape{shade, string(paths[shade])}
	})
}

// link keeps a path a path, whatever it is called.
func link(path string) string { return (&url.URL{Path: path}).String() }
