package csr_test

import (
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nodevouch/nodevouch/internal/testpki"
	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// TestMain seeds the generator. Flags on the command line still win.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// The world is small, so that names and addresses collide and are reused.
var (
	hosts     = []string{"a", "a.x", "a.y", "b.x", "ab.x"}
	addresses = []string{"10.0.0.1", "10.0.0.2", "10.0.0.11"}
	sanPool   = slices.Concat(hosts, addresses, []string{"b", "*.x", "kubernetes"})
)

type (
	host struct {
		id, name, ip    string
		member, running bool
		started         time.Time
	}
	node struct {
		hostID string // empty for no provider ID
		heard  time.Time
	}
	// ask is a request as the model knows it. Who asks is "token", "stranger" or a node's name.
	ask struct {
		name, who string
		serving   bool
		sans      []string
		forged    bool
		at        time.Time
		request   *csr.Request
	}
	world struct {
		now   time.Time
		hosts []*host
		nodes map[string]node
		asks  []*ask
	}
)

func (h *host) answers(name string) bool {
	return name == h.name || name == strings.Split(h.name, ".")[0]
}

// The next two functions state the rule a second time. They share no code with it.

func (w *world) owners(name string) (exact []*host) {
	var alias []*host
	for _, h := range w.hosts {
		if h.running && h.member && h.name == name {
			exact = append(exact, h)
		} else if h.running && h.member && h.answers(name) {
			alias = append(alias, h)
		}
	}
	if exact == nil {
		return alias
	}
	return exact
}

func (w *world) vouches(a *ask) bool {
	owners := w.owners(a.name)
	if a.forged || len(owners) != 1 {
		return false
	}
	h := owners[0]
	own, registered := w.nodes[a.name]
	if own.hostID != "" && own.hostID != h.id {
		return false
	}
	if a.serving {
		return a.who == a.name && registered && len(a.sans) > 0 && !slices.ContainsFunc(a.sans, func(san string) bool {
			return san != h.ip && !slices.Equal(w.owners(san), owners)
		})
	}
	if len(a.sans) > 0 || a.who != "token" {
		return len(a.sans) == 0 && a.who == a.name && registered
	}
	for name, n := range w.nodes {
		if (n.hostID == h.id || h.answers(name)) && (!registered || own.hostID == "" || !n.heard.Before(h.started)) {
			return false
		}
	}
	return !a.at.Before(h.started.Add(-time.Minute)) && !a.at.After(h.started.Add(2*time.Hour)) && w.now.Sub(a.at) <= time.Hour
}

// parsed spares a million cases the cost of signing.
var parsed = map[string]*csr.Request{}

func (w *world) file(a *ask) {
	id := fmt.Sprint(a.name, "/", a.who, a.serving, a.sans, a.forged)
	if parsed[id] == nil {
		o := csr.Object{State: csr.Pending, Signer: csr.ClientSigner, Usages: []string{"digital signature", "client auth"}}
		if a.serving {
			o.Signer, o.Usages[1] = csr.ServingSigner, "server auth"
		}
		switch o.Username = a.who; a.who {
		case "token":
			o.Groups = []string{"system:bootstrappers"}
		case "stranger":
		default:
			o.Username, o.Groups = "system:node:"+a.who, []string{"system:nodes"}
		}
		request := testpki.NodeRequest(a.name, a.sans...)
		if a.forged {
			request.Subject.Organization = append(request.Subject.Organization, "system:masters")
		}
		parsed[id] = csr.Parse(o, testpki.Sign(request, testpki.NewKey()))
	}
	r := *parsed[id]
	r.Name, r.Version, r.Created = fmt.Sprint("csr-", len(w.asks)), fmt.Sprint(len(w.asks)), w.now
	a.at, a.request, w.asks = w.now, &r, append(w.asks, a)
}

// sweep decides everything that is pending, and holds each verdict against the model, both ways.
func (w *world) sweep(t *rapid.T) {
	policy := &csr.Policy{Kinds: []csr.Kind{csr.Bootstrap, csr.Rejoin, csr.Renewal, csr.Serving}, Window: 2 * time.Hour,
		Requesters: []string{"group:system:bootstrappers"}, Members: instance.Membership{Marks: []instance.Mark{{Key: "member", Value: "true"}}}}
	facts := csr.Facts{Nodes: csr.NewNodes(), Now: w.now}
	var instances []instance.Instance
	for _, h := range w.hosts {
		instances = append(instances, instance.Instance{ID: h.id, ProviderID: "aws:///" + h.id, Names: []string{h.name}, Started: h.started,
			State:      map[bool]instance.State{true: instance.Running, false: instance.Stopped}[h.running],
			PrivateIPs: []netip.Addr{netip.MustParseAddr(h.ip)}, Tags: map[string]string{"member": fmt.Sprint(h.member)}})
	}
	facts.Instances = instance.NewSet(instances)
	for name, n := range w.nodes {
		facts.Nodes.Put(csr.Node{Name: name, ProviderID: n.hostID, Heard: n.heard})
	}
	byName, decisions := map[string][]*csr.Request{}, map[*csr.Request]csr.Decision{}
	for _, a := range w.asks {
		byName[a.name] = append(byName[a.name], a.request)
	}
	for _, requests := range byName {
		maps.Copy(decisions, csr.Decide(requests, policy, facts))
	}

	certified := map[string]bool{} // names with a later client request that is approved
	for _, a := range slices.Backward(w.asks) {
		if d, pending := decisions[a.request]; pending {
			if want := w.vouches(a) && (a.who != "token" || !certified[a.name]); want != (d.Verdict == csr.Approve) {
				t.Fatalf("the model says %t for %+v, and the rule %+v", want, *a, d)
			} else if want {
				a.request.State = csr.Issued
				approvals[d.Kind]++
			}
		}
		certified[a.name] = certified[a.name] || !a.serving && a.request.State == csr.Issued
	}
}

var approvals = map[csr.Kind]int{}

func (w *world) step(t *rapid.T) {
	pick := func(from []string) string { return rapid.SampledFrom(from).Draw(t, "") }
	flip := func(percent int) bool { return rapid.IntRange(0, 99).Draw(t, "") < percent }
	w.now = w.now.Add(rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute, 61 * time.Second, 2 * time.Hour}).Draw(t, "pause"))
	action := pick([]string{"launch", "bootstrap", "register", "serve", "restart", "renew", "forge", "stop", "terminate", "rename", "retag", "stale node", "delete node", "heartbeat"})
	if len(w.hosts) == 0 || action == "launch" {
		w.hosts = append(w.hosts, &host{fmt.Sprint("i-", len(w.hosts)), pick(hosts), pick(addresses), flip(90), true, w.now})
		return
	}
	h := rapid.SampledFrom(w.hosts).Draw(t, "host")
	switch action {
	case "restart":
		h.running, h.started = h.name != "gone", w.now
		w.file(&ask{name: h.name, who: "token"})
	case "stop":
		h.running = false
	case "terminate":
		h.running, h.name = false, "gone"
	case "rename":
		if h.name != "gone" {
			h.name = pick(hosts)
		}
	case "retag":
		h.member = !h.member
	case "register":
		w.nodes[h.name] = node{map[bool]string{true: h.id}[flip(85)], w.now}
	case "stale node":
		w.nodes[pick(hosts)] = node{h.id, w.now.Add(-time.Hour)}
	case "delete node":
		delete(w.nodes, h.name)
	case "heartbeat":
		if n, ok := w.nodes[h.name]; ok {
			w.nodes[h.name] = node{n.hostID, w.now}
		}
	case "bootstrap":
		w.file(&ask{name: h.name, who: "token"})
	case "renew":
		w.file(&ask{name: h.name, who: h.name})
	case "serve":
		w.file(&ask{name: h.name, who: h.name, serving: true, sans: []string{h.ip, map[bool]string{true: h.name, false: pick(sanPool)}[flip(60)]}})
	case "forge":
		w.file(&ask{name: pick(hosts), who: pick(append([]string{"token", "stranger"}, hosts...)), serving: flip(50), forged: !flip(80),
			sans: rapid.SliceOfN(rapid.SampledFrom(sanPool), 0, 1).Draw(t, "sans")})
	}
}

// TestInvariant plays histories: nothing is approved that the cloud does not
// vouch for, and whatever it vouches for is approved by the next sweep.
func TestInvariant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), nodes: map[string]node{}}
		for range rapid.IntRange(5, 30).Draw(t, "steps") {
			if w.step(t); rapid.Bool().Draw(t, "sweep") {
				w.sweep(t)
			}
		}
		w.sweep(t)
	})
	if t.Log(approvals); len(approvals) != 4 {
		t.Errorf("the histories must reach an approval of each kind")
	}
}
