package approve

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/fault"
	"github.com/nodevouch/nodevouch/pkg/csr"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 15 * time.Second
)

// run is the state of one Run. Only the run's own goroutine touches it.
type run struct {
	*Approver
	Job
	policy   csr.Policy // the Approver's, with the machines named
	view     *view
	launches []*launch
	approved []csr.Decision

	lastExpiry   time.Time // of a watch, which is routine unless it comes thick and fast
	failingSince time.Time
	lastFailure  time.Time
	backoff      time.Duration
}

func newRun(a *Approver, job Job) *run {
	r := &run{Approver: a, Job: job, policy: a.Policy, view: newView(a.Cluster)}
	r.policy.OnlyNames, r.policy.OnlyIDs = map[string]bool{}, map[string]bool{}
	for _, l := range job.Launches {
		r.follow(l)
	}
	return r
}

func (r *run) loop(ctx context.Context) error {
	defer r.view.close()
	for {
		began := time.Now()
		err := r.step(ctx)
		if ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		if errors.Is(err, fault.ErrListAgain) && time.Since(r.lastExpiry) > maxBackoff {
			r.lastExpiry = time.Now()
			continue
		}
		if r.OnHealth != nil {
			r.OnHealth(err)
		}
		over := !r.lasts(began)

		switch {
		case err != nil && (over || !r.bears(err)):
			return err
		case err != nil:
			r.Log.Warn("failed; trying again", "error", err)
			r.pause(ctx)
		case over && !r.view.overtaken():
			return nil
		default:
			r.failingSince = time.Time{}
			r.sleep(ctx)
		}
	}
}

// step does all that is due.
func (r *run) step(ctx context.Context) error {
	// A failure of one part does not keep the others from their turn.
	lookErr := r.lookAtLaunches(ctx)
	if !r.concerned() {
		return lookErr
	}
	if err := r.view.syncRequests(ctx, r.lasts(time.Now())); err != nil {
		return err
	}
	passErr := r.pass(ctx)
	trackErr := r.trackLaunches(ctx)
	return cmp.Or(lookErr, passErr, trackErr)
}

// concerned reports whether the cluster is worth a look. An account's events tell of every instance in it.
func (r *run) concerned() bool {
	return len(r.Launches) == 0 || r.policy.Restricted() || r.view.listed ||
		slices.ContainsFunc(r.launches, func(l *launch) bool { return l.member })
}

// lasts reports whether the run is meant to go on after t.
func (r *run) lasts(t time.Time) bool { return r.Incoming != nil || r.end().After(t) }

// bears reports whether the run should try again after err.
func (r *run) bears(err error) bool {
	if r.failingSince.IsZero() {
		r.failingSince = time.Now()
	}
	return r.Incoming != nil || !fault.IsSetup(err) && time.Since(r.failingSince) < r.Patience
}

// pause backs off. Failures a few successes apart still add up, or a watch
// that always fails would have the whole cluster listed four times a second.
func (r *run) pause(ctx context.Context) {
	if time.Since(r.lastFailure) > 4*maxBackoff {
		r.backoff = 0
	}
	r.lastFailure = time.Now()
	r.backoff = min(max(2*r.backoff, firstBackoff), maxBackoff)
	wait := r.backoff/2 + rand.N(r.backoff/2) //nolint:gosec // jitter, no secret
	if r.Incoming == nil {
		wait = min(wait, time.Until(r.end()))
	}
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
}

// end is the last deadline of the run.
func (r *run) end() time.Time {
	end := r.Until
	for _, l := range r.launches {
		if !l.ended && l.Until.After(end) {
			end = l.Until
		}
	}
	return end
}

// sleep returns when something has changed, or is due.
func (r *run) sleep(ctx context.Context) {
	wake := alarm{}
	wake.set(r.view.nextDue())
	if r.Until.After(time.Now()) {
		wake.set(r.Until)
	}
	for _, l := range r.launches {
		wake.set(l.nextDue())
	}
	if !r.lasts(time.Now()) {
		return
	}
	var due <-chan time.Time
	if !wake.IsZero() {
		due = time.After(time.Until(wake.Time))
	}

	select {
	case <-ctx.Done():
	case <-due:
	case apply := <-r.view.changes:
		apply()
	case l := <-r.Incoming:
		r.follow(l)
		for range len(r.Incoming) { // one look serves a burst
			r.follow(<-r.Incoming)
		}
	}
}

func (r *run) result() Result {
	result := Result{Decisions: slices.Clone(r.approved)}
	for _, t := range r.view.requests {
		if t.State == csr.Pending && t.decision.Verdict != "" {
			result.Decisions = append(result.Decisions, t.decision)
		}
	}
	slices.SortStableFunc(result.Decisions, func(a, b csr.Decision) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.CSR, b.CSR))
	})
	for _, l := range r.launches {
		l.progress.Overdue = l.overdue()
		result.Machines = append(result.Machines, l.progress)
	}
	return result
}
