package record

// Hunt is what a hunt found.
type Hunt struct{}
