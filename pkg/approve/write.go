package approve

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/csr"
)

const (
	parallelWrites = 32
	// factsLife bounds the time between the cloud's word and a write that rests on it.
	factsLife = time.Minute
)

// approval is a decision to approve that is yet to be written.
type approval struct {
	*tracked
	decision csr.Decision
	// node is the Node of that name as it was judged; the zero value if there was none.
	node csr.Node
}

// write makes the approvals in parallel. One that fails stops no other, and is judged again.
func (r *run) write(ctx context.Context, approvals []approval) error {
	stale := time.Now().Add(factsLife)
	outcomes := make(chan func() error, len(approvals))
	go func() {
		var writers errgroup.Group
		writers.SetLimit(parallelWrites)
		for _, a := range approvals {
			writers.Go(func() error {
				outcomes <- r.writeOne(ctx, a, stale)
				return nil
			})
		}
	}()
	// Each approval is logged as it lands, so that a kill leaves none unrecorded for long.
	var first error
	for range approvals {
		first = cmp.Or(first, (<-outcomes)())
	}
	return first
}

// writeOne runs beside its siblings, so it returns its changes to the run as a function.
func (r *run) writeOne(ctx context.Context, a approval, stale time.Time) func() error {
	judgeAgain := func(update func(), err error) func() error {
		return func() error {
			if err == nil {
				update()
			}
			r.view.touch(a.Node)
			return err
		}
	}
	if time.Now().After(stale) {
		return judgeAgain(func() {}, nil)
	}

	// A watch can hang unnoticed. Before a shared credential gets a node's identity, ask for the Node itself.
	if !a.FromNode() {
		node, err := r.Cluster.Node(ctx, a.Node)
		if err != nil || !asJudged(node, a.node) {
			return judgeAgain(func() { r.view.putNode(a.Node, node) }, err)
		}
	}

	landed, err := r.Cluster.Approve(ctx, a.Request, a.decision.Message)
	if err != nil {
		return judgeAgain(nil, err)
	}
	if !landed {
		// Another run was first, or the request was replaced.
		current, err := r.Cluster.Request(ctx, a.Name)
		if err == nil && current != nil && current.UID == a.UID && current.Version == a.Version {
			// An error makes the run back off, where judging again would repeat the write at once.
			err = fmt.Errorf("the API server turned down the approval of %s, though it has not changed", text.Quote(a.Name))
		}
		return judgeAgain(func() { r.view.putRequest(a.Name, current) }, err)
	}
	return func() error {
		r.record(a.tracked, a.decision)
		if r.Incoming == nil { // a run without end must not pile up results
			r.approved = append(r.approved, a.decision)
		}
		approved := *a.Request
		approved.State, approved.Decided, approved.Encoded = csr.Approved, time.Now(), nil
		a.Request = &approved
		return nil
	}
}

func asJudged(current *csr.Node, judged csr.Node) bool {
	if current == nil {
		return judged.Name == ""
	}
	return judged.Name != "" && current.ProviderID == judged.ProviderID && !current.Heard.After(judged.Heard)
}
