package approve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/digest"
	"github.com/nodevouch/nodevouch/pkg/expiry"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

const (
	stuckAfter  = 15 * time.Minute
	absentAfter = 30 * time.Minute
	// An older member without a Node has most likely had one, and is being retired.
	// The hour between the two gives a sweep without state its one turn to send.
	absentUntil = absentAfter + time.Hour

	// Among notices of one severity the keys give the order, and a message that is cut keeps the first.
	twoKeysKey, absentKey, requestKey = "duplicate/", "member/", "request/"
)

// Sweep is one pass that also says what needs a person. With rollCall it checks
// every member, and without it calls the cloud only if something is pending.
func (a *Approver) Sweep(ctx context.Context, rollCall bool) (Result, digest.Situation, error) {
	r := newRun(a, Job{})
	err := r.loop(ctx)
	notices, troubled := r.stuck(time.Now(), err)
	if rollCall && err == nil {
		var more []digest.Item
		more, err = r.rollCall(ctx, troubled)
		notices = slices.Concat(more, notices)
	}
	checked := func(item digest.Item) bool {
		return err == nil && (rollCall || strings.HasPrefix(item.Key, requestKey))
	}
	return r.result(), digest.Situation{Items: notices, Checked: checked, Once: true}, err
}

// stuck returns a notice for each machine and reason, however often its kubelet has asked again, and the instances and names that these concern.
func (r *run) stuck(now time.Time, failure error) (notices []digest.Item, troubled map[string]bool) {
	troubled = map[string]bool{}
	for node, requests := range r.view.byNode {
		slices.SortFunc(requests, func(a, b *tracked) int { return csr.Compare(a.Request, b.Request) })
		issued := map[string]int{} // the place of each signer's latest certificate, from 1
		for n, t := range requests {
			if t.State == csr.Issued {
				issued[t.Signer] = n + 1
			}
		}
		for n, t := range requests {
			if n >= issued[t.Signer] && r.waits(t, now) {
				notices = append(notices, stuckNotice(t, now, failure))
				troubled[t.decision.Instance], troubled[node] = true, true
			}
		}
	}
	delete(troubled, "")
	return notices, troubled
}

func (t *tracked) waitingSince() time.Time { return cmp.Or(t.Decided, t.Created) }

// waits reports whether a kubelet has been waiting too long for the request.
func (r *run) waits(t *tracked, now time.Time) bool {
	// A failure of the cloud leaves a request unjudged, and must not make a dead one look alive.
	leftBehind := t.decision.LeftBehind || t.State == csr.Pending && t.Abandoned(now)
	return now.Sub(t.waitingSince()) >= stuckAfter && t.State != csr.Denied && !leftBehind && !r.scaledIn(t)
}

func stuckNotice(t *tracked, now time.Time, failure error) digest.Item {
	d := t.decision
	step, message := unissued(t, stepClientApproval, stepClientCertificate)
	item := digest.Item{
		Key:      requestKey + cmp.Or(d.Instance, t.Node) + "/" + cmp.Or(string(d.Reason), string(step)),
		Severity: expiry.Critical,
		What:     fmt.Sprintf("%s has waited %s for its certificate", cmp.Or(t.Node, t.Username), text.Span(now.Sub(t.waitingSince()))),
		Where:    "certificatesigningrequest " + t.Name,
		Action:   message,
	}
	if t.State != csr.Pending {
		return item
	}
	if d.Verdict == "" && failure != nil {
		item.Key, item.What, item.Action = requestKey+"failing", "node certificate requests are not being approved", failure.Error()
		return item
	}
	if d.Instance == "" {
		item.Severity = expiry.Warning // no machine is known to wait, and a flood of these must not bury one that does
	}
	if instance.ValidName(t.Node) {
		item.Action += "; for the whole story, run: nodevouch doctor " + t.Node
	}
	return item
}

// scaledIn reports whether a request's machine is gone, and took its need along.
func (r *run) scaledIn(t *tracked) bool {
	_, registered := r.knownNodes().Named(t.Node)
	return t.decision.Reason == csr.InstanceNotRunning || t.decision.Reason == csr.InstanceNotFound && t.FromNode() && !registered
}
