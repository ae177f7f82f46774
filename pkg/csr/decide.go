// Package csr is the rule by which a kubelet's certificate request is approved.
// It does no I/O: the facts and the time are arguments.
//
// A check can only object. A request is approved in one place, in judge, when
// none of the checks listed in this file has objected.
package csr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/pkg/instance"
)

// shapeChecks need nothing but the request.
var shapeChecks = []check{
	wellFormed,
	selfSigned,
	nodeSubject,
	validNodeName,
	kubeletUsages,
	notACA,
	rightRequester,
	fittingSANs,
	noReservedSAN,
	kindMayBeOn,
}

// proofChecks hold the request against the cloud and the cluster. Those after oneOwner have its instance.
var proofChecks = []check{
	kindIsOn,
	oneOwner,
	withinNamed,
	sameProviderID,
}

var kindChecks = map[Kind][]check{
	Bootstrap: {notJoined, inWindow, stillWanted},
	Rejoin:    {provenNode, silentNode, inWindow, stillWanted},
	Renewal:   {registered},
	Serving:   {registered, ownAddresses, ownNames},
}

// Facts are what the cloud and the cluster say at the moment of deciding.
type Facts struct {
	// Instances answers a Query for the names and DNS SANs of the requests.
	Instances instance.Set
	Nodes     *Nodes
	Now       time.Time
}

// Screen applies the checks that need no facts. If ok is false, the decision is final.
func Screen(r *Request, p *Policy) (d Decision, ok bool) {
	c := newReview(r, p, Facts{Nodes: NewNodes()})
	if o := c.firstObjection(shapeChecks); o != nil {
		return c.decision(*o), false
	}
	return Decision{}, true
}

// Decide judges the requests of one node name, and returns a decision for each
// that is pending. The others are needed too: a later request that was approved
// shows that the kubelet no longer waits for the earlier ones.
func Decide(requests []*Request, p *Policy, f Facts) map[*Request]Decision {
	decisions := map[*Request]Decision{}
	granted := map[string]*Request{} // by signer
	for _, r := range slices.Backward(slices.SortedFunc(slices.Values(requests), Compare)) {
		if r.State != Pending {
			if r.State == Approved || r.State == Issued {
				granted[r.Signer] = r
			}
			continue
		}
		c := newReview(r, p, f)
		d := c.judge()
		if later := granted[r.Signer]; later != nil && d.Verdict == Approve && c.joining() {
			d = c.decision(*refuse(superseded, "the later request %s replaces it; nothing needs doing", later.Name))
		}
		if d.Verdict == Approve {
			granted[r.Signer] = r
		} else {
			d.LeftBehind = granted[r.Signer] != nil || c.givenUp()
		}
		decisions[r] = d
	}
	return decisions
}

// review is one request under judgement.
type review struct {
	*Request
	*Policy
	Facts
	kind    Kind
	node    Node
	hasNode bool
	owner   *instance.Instance
}

type check func(*review) *objection

type objection struct {
	verdict Verdict
	reason  Reason
	message string
}

func refuse(reason Reason, format string, args ...any) *objection {
	return &objection{Refuse, reason, fmt.Sprintf(format, args...)}
}

func wait(reason Reason, format string, args ...any) *objection {
	return &objection{Wait, reason, fmt.Sprintf(format, args...)}
}

func newReview(r *Request, p *Policy, f Facts) *review {
	c := &review{Request: r, Policy: p, Facts: f}
	c.node, c.hasNode = f.Nodes.Named(r.Node)
	switch {
	case r.Signer == ServingSigner:
		c.kind = Serving
	case strings.HasPrefix(r.Username, nodePrefix):
		c.kind = Renewal
	case c.hasNode:
		c.kind = Rejoin
	default:
		c.kind = Bootstrap
	}
	return c
}

func (c *review) judge() Decision {
	if o := c.firstObjection(shapeChecks, proofChecks, kindChecks[c.kind]); o != nil {
		return c.decision(*o)
	}
	return c.decision(objection{Approve, vouched,
		fmt.Sprintf("%s instance %s is the one running member named %s", c.owner.Cloud, c.owner.ID, c.Node)})
}

func (c *review) firstObjection(lists ...[]check) *objection {
	for _, checks := range lists {
		for _, check := range checks {
			if o := check(c); o != nil {
				return o
			}
		}
	}
	return nil
}

func (c *review) decision(o objection) Decision {
	d := Decision{CSR: c.Name, Node: c.Node, Kind: c.kind, Verdict: o.verdict, Reason: o.reason, Message: o.message}
	if c.owner != nil {
		d.Instance = c.owner.ID
	}
	return d
}

// joining reports whether the request comes from a credential that all new nodes share.
func (c *review) joining() bool { return c.kind == Bootstrap || c.kind == Rejoin }

// givenUp stands in for a later approval, which is deleted after an hour while a pending request stays for a day.
func (c *review) givenUp() bool {
	return c.joining() && c.node.Joined.After(c.Created) || c.Abandoned(c.Now)
}

// named reports whether the operator gave their word for this machine.
func (c *review) named() bool { return c.OnlyNames[c.Node] || c.OnlyIDs[c.owner.ID] }
