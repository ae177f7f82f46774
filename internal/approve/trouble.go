package approve

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nodevouch/nodevouch/internal/fault"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 15 * time.Second
	// An API server that has just restarted denies everything until it has loaded its roles.
	warmUp = time.Minute
)

// trouble is a run's record of its failures, which says whether and when to try again.
type trouble struct {
	since      time.Time // zero while all is well
	lastOutage time.Time
	lastExpiry time.Time
	lastPause  time.Time
	backoff    time.Duration
}

// routine reports whether err is a watch's expiry, which is no failure unless it comes thick and fast.
func (t *trouble) routine(err error) bool {
	if !errors.Is(err, fault.ErrListAgain) || time.Since(t.lastExpiry) <= maxBackoff {
		return false
	}
	t.lastExpiry = time.Now()
	return true
}

// note records how a step went, and reports whether another try is worth it.
func (t *trouble) note(err error, patience time.Duration) bool {
	if err == nil {
		t.since = time.Time{}
		return true
	}
	if t.since.IsZero() {
		t.since = time.Now()
	}
	if !fault.IsSetup(err) {
		t.lastOutage = time.Now()
	}
	return time.Since(t.lastOutage) < warmUp && time.Since(t.since) < patience
}

// backOff returns how long to wait. Failures a few successes apart still add up, or a
// watch that always fails would have the whole cluster listed four times a second.
func (t *trouble) backOff() time.Duration {
	if time.Since(t.lastPause) > 4*maxBackoff {
		t.backoff = 0
	}
	t.lastPause = time.Now()
	t.backoff = min(max(2*t.backoff, firstBackoff), maxBackoff)
	return t.backoff/2 + rand.N(t.backoff/2) //nolint:gosec // jitter, no secret
}
