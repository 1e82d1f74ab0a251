// Package condition names the axes along which trials vary, and spells their values one way.
package condition

// Axis is a flag's name and a scenario's key. A varied environment variable is the axis env.KEY.
type Axis string

// The fixed axes, in the order in which ids list them. Variables follow, sorted.
const (
	Image      Axis = "image"
	Tmux       Axis = "tmux"
	CPUs       Axis = "cpus"
	Cores      Axis = "cores"
	GOMAXPROCS Axis = "gomaxprocs"
	Load       Axis = "load"
	Shim       Axis = "shim"
	Hold       Axis = "hold"
)

// Condition is one canonical value on each axis that was named. Other axes are at their plain value.
type Condition map[Axis]string

// Matrix stands for the product of its axes' values.
type Matrix map[Axis][]string
