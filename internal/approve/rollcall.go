package approve

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/digest"
	"github.com/nodevouch/nodevouch/pkg/expiry"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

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
				Key:      fmt.Sprintf("%s%s/%d", absentKey, i.ID, i.Started.Unix()),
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
		silent = append(silent, nodeNames(nodes)...)
		if i.Started.IsZero() {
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
			keys[t.Key] = true
			names = append(names, text.Word(t.Name))
			node = t.Node
		}
	}
	if len(keys) < 2 {
		return digest.Item{}, false
	}
	return digest.Item{
		Key:      fmt.Sprintf("%s%s/%d", twoKeysKey, i.ID, i.Started.Unix()),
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
