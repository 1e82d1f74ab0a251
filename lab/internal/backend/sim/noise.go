package sim

import (
	"math"
	"time"
)

// Noise is a set of standard deviations, of the logarithm of a latency.
type Noise struct {
	// Host is drawn anew each minute, for all containers alike.
	Host, Container, Trial float64
}

// The noises of docs/figures.md. A round has a container of its own, so a block's noise is counted with the container's.
var (
	UsualNoise      = Noise{Host: 0.14, Container: 0.16, Trial: 0.35}
	WidestNoise     = Noise{Host: 0.11, Container: 0.12, Trial: 0.8}
	OverloadedNoise = Noise{Host: 0.46, Container: 0.28, Trial: 0.35}
)

// Takes draws a time around a median.
func (r Request) Takes(medianMS float64, noise Noise) float64 {
	c, b := r.Container, r.Container.backend
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.moods) <= int(b.elapsed/time.Minute) {
		b.moods = append(b.moods, b.random.NormFloat64())
	}
	if c.mood == 0 {
		c.mood = b.random.NormFloat64()
	}
	return medianMS * math.Exp(noise.Host*b.moods[len(b.moods)-1]+noise.Container*c.mood+noise.Trial*b.random.NormFloat64())
}
