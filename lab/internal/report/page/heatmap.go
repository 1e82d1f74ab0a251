package page

// Heatmap has a shade for each row in each run. Formats without pictures leave it out.
type Heatmap struct {
	Caption string
	Columns []HeatColumn
	Groups  []HeatGroup
	Legend  []HeatKey
}

// HeatColumn is one run.
type HeatColumn struct {
	Label    string // empty for most of many
	Title    string
	Link     string // a path
	Shade    Shade  // of its verdict
	Accepted bool
}

// HeatGroup is rows under one name.
type HeatGroup struct {
	Name string
	Rows []HeatRow
}

// HeatRow has a shade for each column.
type HeatRow struct {
	Name   string
	Shades []Shade
}

// HeatKey explains a shade.
type HeatKey struct {
	Shade Shade
	Text  string
}

// Shade is a colour by its meaning. "" is none.
type Shade string

// The shades. More1 to More4 grow darker.
const (
	Usual     Shade = "usual"
	Less      Shade = "less"
	More1     Shade = "more1"
	More2     Shade = "more2"
	More3     Shade = "more3"
	More4     Shade = "more4"
	Good      Shade = "good"
	Bad       Shade = "bad"
	Undecided Shade = "undecided"
	Broken    Shade = "broken"
)
