package approve

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// Step is the stable code of what a machine has yet to do. Until the machine
// is a running member, it is the rule's reason why not.
type Step string

// Finished is the step of a machine that has nothing left to do.
const Finished Step = "finished"

const (
	stepLookUp             Step = "look-up"
	stepClientRequest      Step = "client-request"
	stepClientApproval     Step = "client-approval"
	stepClientCertificate  Step = "client-certificate"
	stepRegistration       Step = "registration"
	stepHeartbeat          Step = "heartbeat"
	stepServingApproval    Step = "serving-approval"
	stepServingCertificate Step = "serving-certificate"
	stepSettling           Step = "settling"
)

// Progress is how far a machine has come.
type Progress struct {
	Node     string
	Instance string
	Step     Step
	// Message says what has not happened, and where to look.
	Message string
	// Ended says that there is no more to wait for.
	Ended bool
	// In a Result, Overdue says that the machine should have come further.
	Overdue bool
}

// history is what a machine has done since it last started.
type history struct {
	node            csr.Node // the zero value if it has none
	client, serving *tracked // the latest that matter
	lastChange      time.Time
}

func (v *view) history(i *instance.Instance) history {
	h := history{lastChange: i.Started}
	changed := func(t time.Time) {
		if t.After(h.lastChange) {
			h.lastChange = t
		}
	}
	for _, node := range v.nodes.Of(i) {
		// A Node with another machine's provider ID is left over from that machine.
		own := node.ProviderID == "" || i.HasProviderID(node.ProviderID)
		if own && (h.node.Name == "" || node.Heard.After(h.node.Heard)) {
			h.node = node
		}
	}
	changed(h.node.Joined)
	for _, t := range v.requestsOf(i) {
		switch {
		case t.Created.Before(i.Started.Add(-csr.ClockSkew)), t.State == csr.Pending && t.decision.LeftBehind:
			continue
		case t.Signer == csr.ClientSigner:
			h.client = t
		case t.FromNode():
			h.serving = t
		}
		changed(t.Created)
		changed(t.Decided)
	}
	return h
}

// progress counts the signs of life from since on. It also returns when the machine will have settled, if that is all that it waits for.
func (v *view) progress(i *instance.Instance, since time.Time, settle time.Duration, now time.Time) (Progress, time.Time) {
	h := v.history(i)
	p := Progress{Node: h.node.Name, Instance: i.ID}
	if p.Node == "" && h.client != nil {
		p.Node = h.client.Node
	}
	var settles time.Time
	served := h.serving != nil && h.serving.State == csr.Issued
	// Only the node itself can file a serving request, so that too is hearing from it.
	heard := h.node.HeardSince(since) || h.node.Name != "" && h.serving != nil && !h.serving.Created.Before(since)

	switch {
	case heard && served:
		p.Step, p.Message = Finished, "it has joined, and its serving certificate is issued"
	case heard && h.serving != nil:
		p.Step, p.Message = unissued(h.serving, stepServingApproval, stepServingCertificate)
	case h.client != nil && h.client.State != csr.Issued:
		p.Step, p.Message = unissued(h.client, stepClientApproval, stepClientCertificate)
	case heard && now.Before(h.lastChange.Add(settle)):
		p.Step, p.Message = stepSettling, "it has joined, and may yet ask for a serving certificate"
		settles = h.lastChange.Add(settle)
	case heard:
		p.Step, p.Message = Finished, "it has joined, and has no request open"
	case h.node.Name != "":
		p.Step, p.Message = stepHeartbeat, "its Node is silent; see journalctl -u kubelet on the host"
	case h.client != nil:
		p.Step, p.Message = stepRegistration, "it has its certificate but has not registered a Node; see journalctl -u kubelet on the host"
	default:
		p.Step, p.Message = stepClientRequest, "it has filed no certificate request; check that its kubelet runs, reaches the API server and uses one of its names"
	}
	return p, settles
}

// unissued says what a request without a certificate waits for.
func unissued(t *tracked, approval, certificate Step) (Step, string) {
	name := text.Word(t.Name)
	switch {
	case t.State == csr.Approved:
		return certificate, fmt.Sprintf("request %s is approved but has no certificate; check that kube-controller-manager runs and has a signing key", name)
	case t.State == csr.Failed:
		return certificate, fmt.Sprintf("the signer failed request %s; see: kubectl describe csr %[1]s", name)
	case t.State == csr.Denied:
		return approval, fmt.Sprintf("someone denied request %s; see: kubectl describe csr %[1]s", name)
	case t.decision.Verdict == csr.Approve:
		return approval, fmt.Sprintf("request %s would be approved, but this is a dry run", name)
	case t.decision.Verdict == "":
		return approval, fmt.Sprintf("request %s is pending, and has not been judged", name)
	}
	return approval, fmt.Sprintf("request %s is pending (%s): %s", name, t.decision.Reason, t.decision.Message)
}

// joined reports whether the machine's Node is up, whatever its serving certificate waits for.
func (p Progress) joined() bool {
	return slices.Contains([]Step{stepServingApproval, stepServingCertificate, stepSettling, Finished}, p.Step)
}
