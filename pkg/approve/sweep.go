package approve

import (
	"cmp"
	"context"
	"crypto/sha256"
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

	// The keys of notices start with what finds them.
	requestKey, rollCallKey = "request/", "member/"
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
		notices = append(notices, more...)
	}
	checked := func(item digest.Item) bool {
		return err == nil && (rollCall || strings.HasPrefix(item.Key, requestKey))
	}
	return r.result(), digest.Situation{Items: notices, Checked: checked, Once: true}, err
}

// stuck returns a notice for each machine and reason, however often its kubelet has asked again, and the instances that these concern.
func (r *run) stuck(now time.Time, failure error) (notices []digest.Item, troubled map[string]bool) {
	troubled = map[string]bool{}
	for node, requests := range r.view.byNode {
		slices.SortFunc(requests, func(a, b *tracked) int { return csr.Compare(a.Request, b.Request) })
		for n, t := range requests {
			later := slices.ContainsFunc(requests[n+1:], func(l *tracked) bool { return l.Signer == t.Signer && l.State == csr.Issued })
			since, d := cmp.Or(t.Decided, t.Created), t.decision
			if later || now.Sub(since) < stuckAfter || t.State == csr.Issued || t.State == csr.Denied || d.LeftBehind || r.scaledIn(t) {
				continue
			}
			item := digest.Item{Severity: expiry.Critical, Where: "certificatesigningrequest " + t.Name,
				What: fmt.Sprintf("%s has waited %s for its certificate", cmp.Or(node, t.Username), text.Span(now.Sub(since)))}
			step, message := unissued(t, "pending", "unissued")
			item.Key, item.Action = requestKey+cmp.Or(d.Instance, node)+"/"+cmp.Or(string(d.Reason), string(step)), message
			switch {
			case t.State == csr.Pending && d.Verdict == "" && failure != nil:
				item.Key, item.What, item.Action = requestKey+"failing", "node certificate requests are not being approved", failure.Error()
			case t.State == csr.Pending && d.Instance == "":
				item.Severity = expiry.Warning // no machine is known to wait, and a flood of these must not bury one that does
			}
			if t.State == csr.Pending && d.Verdict != "" && !strings.Contains(message, "run: ") && instance.ValidName(node) {
				item.Action += "; for the whole story, run: nodevouch doctor " + node
			}
			notices, troubled[d.Instance], troubled[node] = append(notices, item), true, true
		}
	}
	delete(troubled, "")
	return notices, troubled
}

// scaledIn reports whether a request's machine is gone, and took its need along.
func (r *run) scaledIn(t *tracked) bool {
	_, registered := r.knownNodes().Named(t.Node)
	return t.decision.Reason == csr.InstanceNotRunning || t.decision.Reason == csr.InstanceNotFound && t.FromNode() && !registered
}

func (r *run) rollCall(ctx context.Context, troubled map[string]bool) (notices []digest.Item, err error) {
	members, err := r.Cloud.Members(ctx, r.policy.Members)
	if err != nil {
		return nil, err
	}
	if err := r.view.syncNodes(ctx); err != nil {
		return nil, err
	}
	now := time.Now()
	if members, err = r.suspects(ctx, members, now); err != nil {
		return nil, err
	}
	for n := range members {
		i := &members[n]
		if item, found := r.twoKeys(i); found {
			notices = append(notices, item)
		}
		p, _ := r.view.progress(i, i.Started, 0, now)
		age := now.Sub(i.Started)
		if !p.joined() && age >= absentAfter && age < absentUntil && !troubled[i.ID] && !troubled[p.Node] && !r.wasJoined(i) {
			notices = append(notices, digest.Item{
				Key:      fmt.Sprintf("%s%s/absent/%d", rollCallKey, i.ID, i.Started.Unix()),
				Severity: expiry.Critical,
				What:     fmt.Sprintf("%s has not joined %s after it started", nameOf(i), text.Span(age)),
				Where:    fmt.Sprintf("instance %s, at the step %s", i.ID, p.Step),
				Action:   fmt.Sprintf("%s; to learn more, run: nodevouch doctor %s; if it is no node, add --exclude %s", p.Message, text.Word(nameOf(i)), i.ID),
			})
		}
	}
	return notices, nil
}

// suspects drops the members that are plainly well, and learns the start times and Leases of the rest.
func (r *run) suspects(ctx context.Context, members []instance.Instance, now time.Time) ([]instance.Instance, error) {
	var suspects []instance.Instance
	var query instance.Query
	var silent []string
	for n := range members {
		i := &members[n]
		nodes := r.view.nodes.Of(i)
		alive := slices.ContainsFunc(nodes, func(node csr.Node) bool { return now.Sub(node.Heard) < absentAfter })
		if _, doubled := r.twoKeys(i); alive && !doubled {
			continue
		}
		if silent = append(silent, nodeNames(nodes)...); i.Started.IsZero() {
			query.IDs = append(query.IDs, i.ID)
		} else {
			suspects = append(suspects, *i)
		}
	}
	if len(query.IDs) > 0 {
		found, err := r.Cloud.Find(ctx, query, r.policy.Members)
		if err != nil {
			return nil, err
		}
		suspects = append(suspects, slices.DeleteFunc(found, func(i instance.Instance) bool { return i.State != instance.Running })...)
	}
	return suspects, r.view.readLeases(ctx, silent)
}

// wasJoined reports whether the machine got a serving certificate, which shows that its Node was there and has been deleted.
func (r *run) wasJoined(i *instance.Instance) bool {
	serving := r.view.history(i).serving
	return serving != nil && serving.State == csr.Issued && !serving.Created.Before(i.Started)
}

// twoKeys finds the trace of a race that the rule cannot prevent: the cloud proves that an instance exists, not that it sent the request.
func (r *run) twoKeys(i *instance.Instance) (digest.Item, bool) {
	keys := map[[sha256.Size]byte]bool{}
	var names []string
	var node string
	for _, t := range r.view.requestsOf(i) {
		if t.State == csr.Issued && t.Signer == csr.ClientSigner && !t.FromNode() && !t.Created.Before(i.Started.Add(-csr.ClockSkew)) {
			keys[t.Key], names, node = true, append(names, text.Word(t.Name)), t.Node
		}
	}
	if len(keys) < 2 {
		return digest.Item{}, false
	}
	return digest.Item{
		Key:      fmt.Sprintf("%s%s/two-keys/%d", rollCallKey, i.ID, i.Started.Unix()),
		Severity: expiry.Critical,
		What:     fmt.Sprintf("%d keys were certified as node %s in one launch", len(keys), node),
		Where:    fmt.Sprintf("instance %s, requests %s", i.ID, text.List(names, 5)),
		Action: fmt.Sprintf("unless its kubelet restarted while joining, someone else has its identity; "+
			"run: kubectl drain %s --ignore-daemonsets; then replace the instance under another name, and rotate the bootstrap credential", text.Word(node)),
	}, true
}

func nameOf(i *instance.Instance) string {
	if len(i.Names) == 0 {
		return i.ID
	}
	return i.Names[0]
}
