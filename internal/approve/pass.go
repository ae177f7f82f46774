package approve

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/csr"
)

// pass judges the names that are due, and approves what is provable. Every
// approval rests on what the cloud said in the same pass; nothing is cached.
func (r *run) pass(ctx context.Context) error {
	batches := batch(r.screen(r.view.takeDue(time.Now())), r.Cloud.BatchSize())
	if len(batches) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var writeErr error
	asked := r.ask(ctx, batches[0])
	for n, claims := range batches {
		answer := <-asked
		if answer.err == nil && n+1 < len(batches) {
			asked = r.ask(ctx, batches[n+1]) // while this batch is written
		}
		facts, err := r.gather(ctx, claims, answer)
		if err != nil {
			for _, c := range slices.Concat(batches[n:]...) {
				r.view.touch(c.node)
			}
			return cmp.Or(writeErr, err)
		}
		var approvals []approval
		for _, c := range claims {
			approvals = append(approvals, r.decide(c, facts)...)
		}
		writeErr = cmp.Or(writeErr, r.write(ctx, approvals, answer.at.Add(factsLife)))
	}
	return writeErr
}

// claim is the requests for one node name, as they stood when the pass began.
type claim struct {
	node     string
	requests []*csr.Request
	// names are what the cloud has to be asked about: the node's, and the SANs.
	names []string
	// joining says that one of the requests is a bootstrap or a rejoin.
	joining bool
}

// screen settles the names whose requests all fail the local checks, and returns the others.
func (r *run) screen(names []string) (claims []claim) {
	for _, name := range names {
		if !r.inScope(name) {
			continue
		}
		c := claim{node: name}
		for _, t := range r.view.byNode[name] {
			c.requests = append(c.requests, t.Request)
			if t.State != csr.Pending {
				continue
			}
			if _, ok := csr.Screen(t.Request, &r.policy); ok {
				c.names = append(c.names, name)
				c.names = append(c.names, t.DNSNames...)
				c.joining = c.joining || !t.FromNode()
			}
		}
		if len(c.names) > 0 {
			claims = append(claims, c)
			continue
		}
		// With no facts, the rule can only refuse.
		for request, d := range csr.Decide(c.requests, &r.policy, csr.Facts{Nodes: r.knownNodes(), Now: time.Now()}) {
			r.record(r.view.requests[request.Name], d)
		}
	}
	return claims
}

func (r *run) knownNodes() *csr.Nodes {
	if r.view.nodes == nil {
		return csr.NewNodes()
	}
	return r.view.nodes
}

// inScope reports whether a name may be that of a machine that the run is restricted to.
func (r *run) inScope(name string) bool {
	return !r.policy.Restricted() || r.policy.OnlyNames[name] ||
		slices.ContainsFunc(r.launches, func(l *launch) bool { return l.Named && l.instance != nil && l.instance.AnswersTo(name) })
}

// gather adds the cluster's facts to the cloud's. The cloud is the slow one, so these come second, and are the freshest.
func (r *run) gather(ctx context.Context, claims []claim, cloud answer) (csr.Facts, error) {
	if cloud.err != nil {
		return csr.Facts{}, cloud.err
	}
	began := time.Now()
	if err := r.view.syncNodes(ctx); err != nil {
		return csr.Facts{}, err
	}
	facts := csr.Facts{Instances: cloud.found, Nodes: r.view.nodes}

	var rejoining []string
	for _, c := range claims {
		if _, exists := facts.Nodes.Named(c.node); exists && c.joining {
			for _, owner := range facts.Instances.Owners(c.node, r.policy.Members) {
				rejoining = append(rejoining, nodeNames(facts.Nodes.Of(owner))...)
			}
		}
	}
	if err := r.view.readLeases(ctx, rejoining); err != nil {
		return csr.Facts{}, err
	}
	facts.Now = time.Now()
	if took := facts.Now.Sub(began); took > factsLife { // or each pass would end with nothing written, and no word why
		return csr.Facts{}, fmt.Errorf("the API server took %s to tell of Nodes and Leases, and by then the cloud's word was too old", text.Span(took))
	}
	return facts, nil
}

func nodeNames(nodes []csr.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

// decide records what is not to be approved, with a time to look again, and returns the rest.
func (r *run) decide(c claim, facts csr.Facts) (approvals []approval) {
	var next alarm
	for request, d := range csr.Decide(c.requests, &r.policy, facts) {
		t := r.view.requests[request.Name]
		age := facts.Now.Sub(request.Created)
		switch {
		case !r.view.holds(request): // it changed during the look-up, and is due again
		case d.Verdict == csr.Approve && !r.DryRun:
			approvals = append(approvals, approval{tracked: t, request: request, decision: d, nodes: r.nodesToConfirm(request, d, facts)})
		case d.Verdict == csr.Wait:
			next.set(again(facts.Now, age, time.Second))
			r.record(t, d)
		default:
			// A tag or an address may change with no event.
			next.set(again(facts.Now, age, 16*time.Second))
			r.record(t, d)
		}
	}
	if !next.IsZero() {
		r.view.retry[c.node] = next.Time
	}
	return approvals
}

// record keeps a decision, and tells of it unless it repeats the last.
func (r *run) record(t *tracked, d csr.Decision) {
	repeat := t.decision.Verdict == d.Verdict && t.decision.Reason == d.Reason
	t.decision = d
	if repeat {
		return
	}
	attrs := []slog.Attr{
		slog.String("verdict", string(d.Verdict)), slog.String("reason", string(d.Reason)),
		slog.String("csr", d.CSR), slog.String("node", d.Node), slog.String("kind", string(d.Kind)),
		slog.String("instance", d.Instance), slog.String("requester", t.Username), slog.String("message", d.Message),
	}
	if r.DryRun {
		attrs = append(attrs, slog.Bool("dry_run", true))
	}
	r.Log.LogAttrs(context.Background(), slog.LevelInfo, "decision", attrs...)
	if r.OnDecision != nil {
		r.OnDecision(d)
	}
}
