package app

import (
	"context"
	"time"
)

// cutoff is the time that leaves spare before ctx's deadline, if it has one.
// Of a short time it takes only a third, so that the work itself gets the most.
func cutoff(ctx context.Context, spare time.Duration) (time.Time, bool) {
	deadline, ok := ctx.Deadline()
	return deadline.Add(-min(spare, time.Until(deadline)/3)), ok
}

// keepBack returns a context that ends at the cutoff.
func keepBack(ctx context.Context, spare time.Duration) (context.Context, context.CancelFunc) {
	if end, ok := cutoff(ctx, spare); ok {
		return context.WithDeadline(ctx, end)
	}
	return context.WithCancel(ctx)
}
