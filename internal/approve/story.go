package approve

import (
	"context"
	"log/slog"
	"slices"

	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// Story is all that is known of one node name.
type Story struct {
	// Instance is nil unless one running member answers to the name. Progress then says why.
	Instance *instance.Instance
	// Node is nil if none has the name or the instance.
	Node     *csr.Node
	Progress Progress
	// Requests are oldest first. Decisions has the sweep's verdict on those that are pending.
	Requests  []*csr.Request
	Decisions map[*csr.Request]csr.Decision
}

// Story looks into one node, and changes nothing.
func (a *Approver) Story(ctx context.Context, name string) (Story, error) {
	dry := *a
	dry.DryRun, dry.Log = true, slog.New(slog.DiscardHandler)
	r := newRun(&dry, Job{})
	r.follow(Launch{Name: name})
	if err := r.loop(ctx); err != nil {
		return Story{}, err
	}
	if err := r.view.syncNodes(ctx); err != nil {
		return Story{}, err
	}

	l := r.launches[0]
	story := Story{Instance: l.instance, Progress: l.progress, Decisions: map[*csr.Request]csr.Decision{}}
	requests := r.view.byNode[l.Name]
	if l.instance != nil {
		requests = r.view.requestsOf(l.instance)
	}
	for _, t := range requests {
		story.Requests = append(story.Requests, t.Request)
		story.Decisions[t.Request] = t.decision
	}
	slices.SortFunc(story.Requests, csr.Compare)
	for _, name := range []string{l.Name, l.progress.Node} {
		if node, ok := r.view.nodes.Named(name); ok {
			story.Node = &node
		}
	}
	return story, nil
}
