package page

// Lanes are sequences of events, which a page shows side by side.
type Lanes struct {
	Who, What string // the names of those columns
	Lanes     []Lane
}

// Lane is one sequence.
type Lane struct {
	Caption string
	Steps   []Step
}

// Step is one event. One with a note is set off.
type Step struct {
	MS, Who, What, Note string
	Aimed               bool // it is at the place that the lanes are about
}

// Tables are for a format that can only put one lane under another.
func (l Lanes) Tables() (tables []Part) {
	for _, lane := range l.Lanes {
		table := Table{Caption: lane.Caption, Header: []string{"ms", l.Who, l.What}}
		for _, step := range lane.Steps {
			if step.Note != "" {
				step.What += "  <- " + step.Note
			}
			table.Rows = append(table.Rows, []string{step.MS, step.Who, step.What})
		}
		tables = append(tables, table)
	}
	return tables
}
