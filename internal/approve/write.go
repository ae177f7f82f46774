package approve

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/csr"
)

const (
	parallelWrites = 32
	// factsLife bounds the time between the cloud's word and a write that rests on it.
	factsLife = time.Minute
)

// approval is a decision to approve that is yet to be written, with what it rests on.
type approval struct {
	tracked  *tracked
	request  *csr.Request
	decision csr.Decision
	// nodes must be as they were judged when it is written. The zero value stands for no Node of that name.
	nodes map[string]csr.Node
}

// outcome is what became of an approval.
type outcome struct {
	approval
	landed bool
	err    error
	// changed names a Node that was not as judged, and node is how it was found.
	changed string
	node    *csr.Node
	// current is the request as it was found after a conflict.
	current *csr.Request
}

// nodesToConfirm is for a shared credential, which must get no second identity
// though the watch of Nodes hangs unnoticed. The instance can have registered
// under the name that it asks for, or under one that it was certified for.
func (r *run) nodesToConfirm(request *csr.Request, d csr.Decision, facts csr.Facts) map[string]csr.Node {
	if request.FromNode() {
		return nil
	}
	nodes := map[string]csr.Node{}
	for _, t := range r.view.requestsOf(facts.Instances.ByID(d.Instance)) {
		if t.Node == request.Node || t.State != csr.Pending {
			nodes[t.Node], _ = facts.Nodes.Named(t.Node)
		}
	}
	return nodes
}

// write makes the approvals in parallel. One that fails stops no other. It is judged again, as are those whose turn comes too late.
func (r *run) write(ctx context.Context, approvals []approval, stale time.Time) error {
	// Two runs that went in one order would collide on every write. Apart, each hears of most of the other's in time.
	rand.Shuffle(len(approvals), func(i, j int) { approvals[i], approvals[j] = approvals[j], approvals[i] })

	var writeErr, viewErr error
	outcomes, busy := make(chan outcome), 0
	for _, a := range approvals {
		if busy == parallelWrites {
			writeErr = cmp.Or(writeErr, r.settle(<-outcomes))
			busy--
		}
		viewErr = r.view.drain()
		if viewErr != nil || !r.view.holds(a.request) || time.Now().After(stale) {
			r.view.touch(a.request.Node)
			continue
		}
		busy++
		go func() { outcomes <- attempt(ctx, r.Cluster, a) }()
	}
	for range busy {
		writeErr = cmp.Or(writeErr, r.settle(<-outcomes))
	}
	return cmp.Or(writeErr, viewErr)
}

// attempt runs beside its siblings, and so touches nothing of the run.
func attempt(ctx context.Context, cluster Cluster, a approval) outcome {
	for name, judged := range a.nodes {
		if node, err := cluster.Node(ctx, name); err != nil || !asJudged(node, judged) {
			return outcome{approval: a, changed: name, node: node, err: err}
		}
	}
	if landed, err := cluster.Approve(ctx, a.request, a.decision.Message); landed || err != nil {
		return outcome{approval: a, landed: landed, err: err}
	}

	// Another run was quicker, or a new request has taken the name.
	current, err := cluster.Request(ctx, a.request.Name)
	if err == nil && current != nil && current.UID == a.request.UID && current.Version == a.request.Version {
		// An error makes the run back off, where judging again would repeat the write at once.
		err = fmt.Errorf("the API server turned down the approval of %s, though it has not changed", text.Quote(current.Name))
	}
	return outcome{approval: a, current: current, err: err}
}

func asJudged(current *csr.Node, judged csr.Node) bool {
	if current == nil {
		return judged.Name == ""
	}
	return judged.Name != "" && current.ProviderID == judged.ProviderID && !current.Heard.After(judged.Heard)
}

// settle brings an outcome into the run. It gives way to whatever a watch has brought in the meantime.
func (r *run) settle(o outcome) error {
	held := r.view.holds(o.request)
	if o.landed {
		if held {
			approved := *o.request
			approved.State, approved.Decided, approved.Encoded = csr.Approved, time.Now(), nil
			o.tracked.Request = &approved
		}
		r.record(o.tracked, o.decision)
		if r.Incoming == nil { // a run without end must not pile up results
			r.approved = append(r.approved, o.decision)
		}
		return nil
	}

	switch {
	case o.err != nil:
	case o.changed != "":
		if known, _ := r.view.nodes.Named(o.changed); known == o.nodes[o.changed] {
			r.view.putNode(o.changed, o.node)
		}
	case held:
		r.view.putRequest(o.request.Name, o.current)
	}
	r.view.touch(o.request.Node)
	return o.err
}
