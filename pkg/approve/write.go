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
	// node is the Node of that name; the zero value if there was none.
	node csr.Node
}

// write makes the approvals in parallel. One that fails stops no other, and is judged again.
func (r *run) write(ctx context.Context, approvals []approval) error {
	// Two runs that went in one order would collide on every write. Apart, each hears of most of the other's in time.
	rand.Shuffle(len(approvals), func(i, j int) { approvals[i], approvals[j] = approvals[j], approvals[i] })
	stale := time.Now().Add(factsLife)

	var writeErr, viewErr error
	outcomes, busy := make(chan func() error), 0
	collect := func() { writeErr, busy = cmp.Or(writeErr, (<-outcomes)()), busy-1 }
	for _, a := range approvals {
		if busy == parallelWrites {
			collect()
		}
		if viewErr = cmp.Or(viewErr, r.view.drain()); viewErr != nil || !r.view.holds(a.request) || time.Now().After(stale) {
			r.view.touch(a.request.Node)
			continue
		}
		busy++
		go func() { outcomes <- r.writeOne(ctx, a) }()
	}
	for busy > 0 {
		collect()
	}
	return cmp.Or(writeErr, viewErr)
}

// writeOne runs beside its siblings, so it returns its changes to the run as a
// function. Those give way to whatever a watch has brought in the meantime.
func (r *run) writeOne(ctx context.Context, a approval) func() error {
	request := a.request

	// A watch can hang unnoticed. Before a shared credential gets a node's identity, ask for the Node itself.
	if !request.FromNode() {
		if node, err := r.Cluster.Node(ctx, request.Node); err != nil || !asJudged(node, a.node) {
			return func() error {
				if known, _ := r.view.nodes.Named(request.Node); err == nil && known == a.node {
					r.view.putNode(request.Node, node)
				}
				r.view.touch(request.Node)
				return err
			}
		}
	}

	landed, err := r.Cluster.Approve(ctx, request, a.decision.Message)
	current := request
	if landed {
		current = new(*request)
		current.State, current.Decided, current.Encoded = csr.Approved, time.Now(), nil
	} else if err == nil {
		current, err = r.afterConflict(ctx, request)
	}
	return func() error {
		switch held := r.view.holds(request); {
		case held && landed:
			a.tracked.Request = current
		case held && err == nil:
			r.view.putRequest(request.Name, current)
		}
		if !landed {
			r.view.touch(request.Node)
			return err
		}
		r.record(a.tracked, a.decision)
		if r.Incoming == nil { // a run without end must not pile up results
			r.approved = append(r.approved, a.decision)
		}
		return nil
	}
}

// afterConflict reads what another run, or a new request of the same name, has left.
func (r *run) afterConflict(ctx context.Context, judged *csr.Request) (*csr.Request, error) {
	current, err := r.Cluster.Request(ctx, judged.Name)
	if err == nil && current != nil && current.UID == judged.UID && current.Version == judged.Version {
		// An error makes the run back off, where judging again would repeat the write at once.
		err = fmt.Errorf("the API server turned down the approval of %s, though it has not changed", text.Quote(judged.Name))
	}
	return current, err
}

func asJudged(current *csr.Node, judged csr.Node) bool {
	if current == nil {
		return judged.Name == ""
	}
	return judged.Name != "" && current.ProviderID == judged.ProviderID && !current.Heard.After(judged.Heard)
}
