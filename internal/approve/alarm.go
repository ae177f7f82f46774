package approve

import (
	"time"
)

const slowestRetry = 64 * time.Second

// alarm keeps the earliest of the times that it is set to. Zero stands for never.
type alarm struct{ time.Time }

func (a *alarm) set(t time.Time) {
	if !t.IsZero() && (a.IsZero() || t.Before(a.Time)) {
		a.Time = t
	}
}

// again returns when to ask the cloud anew about something of that age: soon
// while it is fresh, then about once a minute. The times fall on a common
// grid, so that one call serves many.
func again(now time.Time, age, soonest time.Duration) time.Time {
	step := soonest
	for step < slowestRetry && step < age/4 {
		step *= 2
	}
	return now.Truncate(step).Add(step)
}
