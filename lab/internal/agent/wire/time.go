package wire

import "time"

// Milliseconds converts to the unit of every stored time, and of the times that Node is given.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Duration converts from that unit.
func Duration(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }
