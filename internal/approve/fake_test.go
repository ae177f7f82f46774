package approve

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/internal/testpki"
	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// fake is a cloud and a cluster for tests of time and faults. infra/e2e has the real ones.
type fake struct {
	mu        sync.Mutex
	instances []instance.Instance
	requests  map[string]csr.Request
	nodes     map[string]csr.Node
	leases    map[string]time.Time
	// log has an entry for each change, so its length is the version.
	log     []change
	changed chan struct{}

	calls    map[string]int
	failing  map[string]error
	noSigner bool
	// writeTakes and leasesTake are how long those calls are on their way.
	writeTakes, leasesTake time.Duration
	// onApprove is told of each write that lands.
	onApprove func(request string)
}

type change struct {
	name   string
	isNode bool
}

func newFake() (*fake, *Approver) {
	f := &fake{requests: map[string]csr.Request{}, nodes: map[string]csr.Node{}, leases: map[string]time.Time{},
		changed: make(chan struct{}), calls: map[string]int{}, failing: map[string]error{}, onApprove: func(string) {}}
	return f, &Approver{Cloud: f, Cluster: f, Settle: time.Minute, Log: slog.New(slog.DiscardHandler), Policy: csr.Policy{
		Kinds: []csr.Kind{csr.Bootstrap, csr.Rejoin, csr.Renewal, csr.Serving}, Requesters: []string{"token"}, Window: 2 * time.Hour,
		Members: instance.Membership{Marks: []instance.Mark{{Key: "member"}}, Exclude: []instance.Mark{{Key: "bastion"}}},
	}}
}

// edit changes the world, and wakes the watches.
func (f *fake) edit(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *fake) call(name string) (unlock func(), err error) {
	f.mu.Lock()
	f.calls[name]++
	return f.mu.Unlock, f.failing[name]
}

func (f *fake) count(name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[name]
}

func (f *fake) fail(name string, err error) { f.edit(func() { f.failing[name] = err }) }

// launch starts a machine whose ID is i-NAME.
func (f *fake) launch(name string, tags ...string) {
	f.edit(func() {
		i := instance.Instance{ID: "i-" + name, ProviderID: "aws:///i-" + name, Names: []string{name}, State: instance.Running, Started: time.Now(),
			PrivateIPs: []netip.Addr{netip.MustParseAddr("10.0.0.1")}, Tags: map[string]string{}}
		for _, tag := range tags {
			i.Tags[tag] = "yes"
		}
		f.instances = append(f.instances, i)
	})
}

func (f *fake) put(r csr.Request) {
	f.log = append(f.log, change{name: r.Name})
	r.Version = strconv.Itoa(len(f.log))
	f.requests[r.Name] = r
}

// file makes a bootstrap request, or with SANs a serving one.
func (f *fake) file(node string, sans ...string) (name string) {
	f.edit(func() {
		name = fmt.Sprint("csr-", len(f.log))
		o := csr.Object{Name: name, UID: name, Created: time.Now(), State: csr.Pending, Signer: csr.ClientSigner, Username: "token",
			Usages: []string{"digital signature", "client auth"}}
		if len(sans) > 0 {
			o.Signer, o.Usages[1], o.Username, o.Groups = csr.ServingSigner, "server auth", "system:node:"+node, []string{"system:nodes"}
		}
		f.put(*csr.Parse(o, testpki.Sign(testpki.NodeRequest(node, sans...), testpki.NewKey())))
	})
	return name
}

func (f *fake) register(name string, heard time.Time) {
	f.edit(func() {
		f.nodes[name], f.log = csr.Node{Name: name, ProviderID: "i-" + name, Joined: heard, Heard: heard}, append(f.log, change{name, true})
	})
}

func (f *fake) deleteNode(name string) {
	f.edit(func() { delete(f.nodes, name); f.log = append(f.log, change{name, true}) })
}

func (f *fake) state(request string) csr.State {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests[request].State
}

func (*fake) String() string { return "fake" }

// BatchSize is so small that most passes have several batches.
func (*fake) BatchSize() int { return 1 }

func (f *fake) Find(_ context.Context, q instance.Query, _ instance.Membership) ([]instance.Instance, error) {
	unlock, err := f.call("Find")
	defer unlock()
	return instance.Select(f.instances, q), err
}

// Members leaves Started out, as Nova does.
func (f *fake) Members(_ context.Context, m instance.Membership) (members []instance.Instance, err error) {
	unlock, err := f.call("Members")
	defer unlock()
	for _, i := range f.instances {
		if i.Started = (time.Time{}); i.State == instance.Running && m.Includes(&i) {
			members = append(members, i)
		}
	}
	return members, err
}

func (f *fake) Requests(context.Context) (all []*csr.Request, version string, err error) {
	unlock, err := f.call("Requests")
	defer unlock()
	for _, r := range f.requests {
		all = append(all, &r)
	}
	return all, strconv.Itoa(len(f.log)), err
}

func lookUp[T any](in map[string]T, name string) *T {
	if value, ok := in[name]; ok {
		return &value
	}
	return nil
}

func (f *fake) Request(_ context.Context, name string) (*csr.Request, error) {
	unlock, err := f.call("Request")
	defer unlock()
	return lookUp(f.requests, name), err
}

func (f *fake) Approve(_ context.Context, r *csr.Request, _ string) (landed bool, err error) {
	time.Sleep(f.writeTakes)
	f.edit(func() {
		current := f.requests[r.Name]
		if err = f.failing["Approve "+r.Node]; err != nil || current.Version != r.Version {
			return
		}
		if current.State, current.Decided, landed = csr.Issued, time.Now(), true; f.noSigner {
			current.State = csr.Approved
		}
		f.put(current)
		f.onApprove(r.Name)
	})
	return landed, err
}

func (f *fake) Nodes(context.Context) ([]csr.Node, string, error) {
	unlock, err := f.call("Nodes")
	defer unlock()
	return slices.Collect(maps.Values(f.nodes)), strconv.Itoa(len(f.log)), err
}

func (f *fake) Node(_ context.Context, name string) (*csr.Node, error) {
	unlock, err := f.call("Node")
	defer unlock()
	return lookUp(f.nodes, name), err
}

func (f *fake) Leases(context.Context, []string) (map[string]time.Time, error) {
	time.Sleep(f.leasesTake)
	unlock, err := f.call("Leases")
	defer unlock()
	return maps.Clone(f.leases), err
}

func (f *fake) WatchRequests(ctx context.Context, version string, changed func(string, *csr.Request)) error {
	return watch(ctx, f, "WatchRequests", version, f.requests, changed)
}

func (f *fake) WatchNodes(ctx context.Context, version string, changed func(string, *csr.Node)) error {
	return watch(ctx, f, "WatchNodes", version, f.nodes, changed)
}

func watch[T any](ctx context.Context, f *fake, name, version string, objects map[string]T, changed func(string, *T)) error {
	for seen, _ := strconv.Atoi(version); ; {
		f.mu.Lock()
		err, wake := f.failing[name], f.changed
		for ; err == nil && seen < len(f.log); seen++ {
			if c := f.log[seen]; c.isNode == (name == "WatchNodes") {
				changed(c.name, lookUp(objects, c.name))
			}
		}
		f.mu.Unlock()
		if err != nil {
			return err
		}
		select {
		case <-wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
