package record

// Run is a stored run.
type Run struct {
	Dir        string
	Manifest   Manifest
	Cells      []Cell
	Containers []Container
	Blocks     []Block
	Warnings   []string
}
