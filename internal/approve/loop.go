package approve

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/pkg/csr"
)

// run is the state of one Run. Only the run's own goroutine touches it.
type run struct {
	*Approver
	Job
	policy   csr.Policy // the Approver's, with the machines named
	view     *view
	launches []*launch
	approved []csr.Decision
	trouble  trouble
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
		if r.trouble.routine(err) {
			continue
		}
		if r.OnHealth != nil {
			r.OnHealth(err)
		}
		over := !r.lasts(began)
		bearable := r.trouble.note(err, r.Patience) || r.Incoming != nil

		switch {
		case err != nil && (over || !bearable):
			return err
		case err != nil:
			r.Log.Warn("failed; trying again", "error", err)
			r.pause(ctx)
		case over && !r.view.overtaken():
			return nil
		default:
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

func (r *run) pause(ctx context.Context) {
	wait := r.trouble.backOff()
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
