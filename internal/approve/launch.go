package approve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

const (
	// unknownFor is how long a cloud gets to learn of an instance that an event told of.
	unknownFor = 3 * time.Minute
	// leaseEvery is how often a launch's silent Node has its Lease read.
	leaseEvery = 2 * time.Second
	// A kubelet renews its Lease every ten seconds.
	aliveWithin = time.Minute
	// maxFollowed bounds what a flood of events can make a run hold. The sweep covers the rest.
	maxFollowed = 10_000
)

// launch is a Launch being followed.
type launch struct {
	Launch
	began    time.Time
	instance *instance.Instance // set while it is a running member
	member   bool               // it has been one
	progress Progress
	ended    bool

	nextLook  time.Time // at the cloud
	nextLease time.Time
	nextTrack time.Time // when its progress may change with no news
}

func (l *launch) active(t time.Time) bool { return !l.ended && l.Until.After(t) }

// since is the time from which a sign of life counts. A named machine may have been
// reinstalled with no new start, and its dead Node must not pass for one that has joined.
func (l *launch) since() time.Time {
	if recent := l.began.Add(-aliveWithin); l.Named && recent.After(l.instance.Started) {
		return recent
	}
	return l.instance.Started
}

func (l *launch) heardFrom(node csr.Node) bool { return node.HeardSince(l.since()) }

// overdue judges a launch at the end of its run.
func (l *launch) overdue() bool {
	switch waited := l.Until.After(l.began); {
	case l.progress.Step == Finished:
		return false
	case !l.Named:
		return waited && l.instance != nil // the account's other instances are no concern
	case waited:
		return true
	}
	// One pass cannot see a machine through, but it can see that there is no sign of it.
	return l.instance == nil || l.progress.Step == stepClientRequest
}

func (l *launch) nextDue() time.Time {
	if !l.active(time.Now()) {
		return time.Time{}
	}
	next := alarm{l.Until}
	next.set(l.nextLook)
	next.set(l.nextTrack)
	return next.Time
}

func (r *run) follow(l Launch) {
	l.Name = instance.Normalize(l.Name)
	now := time.Now()
	if r.Incoming != nil {
		r.launches = slices.DeleteFunc(r.launches, func(old *launch) bool { return !old.active(now) || old.ID == l.ID })
		if len(r.launches) >= maxFollowed {
			return
		}
	}
	r.launches = append(r.launches, &launch{Launch: l, began: now, nextLook: now, progress: Progress{
		Node: l.Name, Instance: l.ID, Step: stepLookUp, Message: "the cloud or the cluster could not be asked about it",
	}})
	switch {
	case l.Named && l.ID != "":
		r.policy.OnlyIDs[l.ID] = true
	case l.Named:
		r.policy.OnlyNames[l.Name] = true
	}
}

// lookAtLaunches asks the cloud about the launches, all in one query.
func (r *run) lookAtLaunches(ctx context.Context) error {
	now := time.Now()
	var due []*launch
	var query instance.Query
	for _, l := range r.launches {
		if l.ended || l.nextLook.After(now) || l.progress.Step != stepLookUp && !l.active(now) {
			continue
		}
		due = append(due, l)
		if l.ID != "" {
			query.IDs = append(query.IDs, l.ID)
		} else {
			query.Names = append(query.Names, l.Name)
		}
	}
	query.Timed = query.Names
	if len(due) == 0 {
		return nil
	}
	found, err := r.Cloud.Find(ctx, query, r.policy.Members)
	if err != nil {
		if r.Incoming != nil { // or one server that cannot be read would be asked about for ever
			r.launches = slices.DeleteFunc(r.launches, func(l *launch) bool { return !l.active(now) })
		}
		return err
	}
	set := instance.NewSet(found)
	for _, l := range due {
		r.look(l, set, time.Now())
	}
	return nil
}

func (r *run) look(l *launch, found instance.Set, now time.Time) {
	i, reason, message := r.identify(l, found)
	if reason == "" {
		fresh := l.instance == nil || l.instance.ID != i.ID || !l.instance.Started.Equal(i.Started)
		l.instance, l.member = i, true
		l.nextLook = again(now, 0, 32*time.Second) // only to notice that it stopped
		if l.Named {
			r.policy.OnlyIDs[i.ID] = true
		}
		if fresh {
			for _, name := range i.AllNames() {
				r.view.touch(name)
			}
		}
		return
	}

	l.instance, l.nextTrack = nil, time.Time{}
	l.nextLook = again(now, now.Sub(l.began), time.Second)
	switch reason {
	case csr.NotAMember:
		l.ended = true
	case csr.InstanceNotRunning:
		// An operator may name a machine that is about to be started, or to be replaced.
		l.ended = !l.Named || l.ID != "" && i.State == instance.Terminated
	case csr.InstanceNotFound:
		l.ended = !l.Named && (l.member || now.Sub(l.began) > unknownFor)
	}
	progress := Progress{Node: l.Name, Instance: l.ID, Step: Step(reason), Message: message}
	if i != nil {
		progress.Instance = i.ID
	}
	r.report(l, progress)
}

// identify is csr.Owner for a launch. reason is empty if it is a running member.
func (r *run) identify(l *launch, found instance.Set) (i *instance.Instance, reason csr.Reason, message string) {
	if l.ID == "" {
		return csr.Owner(l.Name, found, r.policy.Members)
	}
	if i = found.ByID(l.ID); i == nil {
		return nil, csr.InstanceNotFound, fmt.Sprintf("the cloud knows no instance %s; check the account and the region", l.ID)
	}
	reason, message = csr.WhyNotRunningMember(i, r.policy.Members)
	return i, reason, message
}

// trackLaunches sees how far each running member has come.
func (r *run) trackLaunches(ctx context.Context) error {
	followed := slices.DeleteFunc(slices.Clone(r.launches), func(l *launch) bool { return l.ended || l.instance == nil })
	if len(followed) == 0 || !r.view.listed {
		return nil
	}
	if err := r.view.syncNodes(ctx); err != nil {
		return err
	}
	now := time.Now()
	var silent []string
	for _, l := range followed {
		if l.nextLease.After(now) {
			continue
		}
		if nodes := r.view.nodes.Of(l.instance); len(nodes) > 0 && !slices.ContainsFunc(nodes, l.heardFrom) {
			silent = append(silent, nodeNames(nodes)...)
			l.nextLease = again(now, now.Sub(l.began), leaseEvery)
		}
	}
	if err := r.view.readLeases(ctx, silent); err != nil {
		return err
	}
	for _, l := range followed {
		progress, settles := r.view.progress(l.instance, l.since(), r.Settle, now)
		progress.Node = cmp.Or(progress.Node, l.Name)
		next := alarm{settles}
		if l.nextLease.After(now) {
			next.set(l.nextLease)
		}
		l.nextTrack = next.Time
		l.ended = progress.Step == Finished
		r.report(l, progress)
	}
	return nil
}

func (r *run) report(l *launch, p Progress) {
	p.Ended = l.ended
	moved := p.Step != l.progress.Step || p.Ended
	l.progress = p
	if !moved {
		return
	}
	r.Log.Info("progress", "step", p.Step, "node", p.Node, "instance", p.Instance, "message", p.Message)
	if r.OnProgress != nil {
		r.OnProgress(p)
	}
}
