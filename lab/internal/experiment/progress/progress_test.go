package progress

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func stepped() (log *Log, out *strings.Builder, pass func(time.Duration)) {
	now, out := time.Now(), &strings.Builder{}
	return New(out, func() time.Time { return now }), out, func(d time.Duration) { now = now.Add(d) }
}

func TestTheTimeLeftIsThatOfThePlanOrOfTheBudget(t *testing.T) {
	for want, c := range map[string]struct {
		total int
		limit time.Duration
	}{
		"11/33 trials, 1 failed, about 22s left\n": {33, 0},
		"11/33 trials, 1 failed, about 9s left\n":  {33, 20 * time.Second},
		"11 trials, 1 failed, about 49s left\n":    {0, time.Minute},
	} {
		log, out, pass := stepped()
		stop := log.ShowTrials(c.total, c.limit)
		for i := range 15 {
			pass(time.Second)
			log.CountTrial(i == 0)
		}
		stop()
		pass(time.Hour)
		log.CountTrial(false)
		assert.Equal(t, want, out.String())
	}
}

func TestAStatusIsSaidOnlyNowAndThen(t *testing.T) {
	log, out, pass := stepped()
	for range 7 {
		pass(time.Second)
		log.Status(func() string { return "going" })
	}
	assert.Equal(t, "1s: going\n6s: going\n", out.String())
}
