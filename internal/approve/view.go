package approve

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// view is a run's picture of the cluster, and of which names need judging.
// While it watches, a failure of either watch discards the picture: nothing is
// decided on one that may have gaps.
type view struct {
	cluster Cluster

	requests map[string]*tracked   // by their own names
	byNode   map[string][]*tracked // by the names that they claim
	nodes    *csr.Nodes            // nil until first needed
	listed   bool

	// dirty names are judged in the next pass, and those in retry once their time has come.
	dirty map[string]bool
	retry map[string]time.Time

	// The watches send their changes as functions, for the run's goroutine to call.
	changes  chan func()
	watch    func(func(context.Context) error) // nil if the view does not watch
	stop     func()
	watchErr error
}

// tracked is a request with the last decision on it.
type tracked struct {
	*csr.Request
	decision csr.Decision
}

func newView(cluster Cluster) *view {
	return &view{
		cluster:  cluster,
		requests: map[string]*tracked{},
		byNode:   map[string][]*tracked{},
		dirty:    map[string]bool{},
		retry:    map[string]time.Time{},
		stop:     func() {},
	}
}

// overtaken reports whether something changed under the last pass that another should see before the run ends.
func (v *view) overtaken() bool { return v.watch == nil && len(v.dirty) > 0 }

func (v *view) close() {
	v.stop()
	v.stop, v.watch, v.changes = func() {}, nil, nil
	v.listed = false
}

// syncRequests brings the requests up to date.
func (v *view) syncRequests(ctx context.Context, watching bool) error {
	if v.listed {
		return v.drain()
	}
	requests, version, err := v.cluster.Requests(ctx)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, request := range requests {
		listed[request.Name] = true
		v.putRequest(request.Name, request)
	}
	for name, t := range v.requests {
		if !listed[name] {
			v.putRequest(name, nil)
		} else if t.State == csr.Pending {
			v.dirty[t.Node] = true // its Node may have changed unseen
		}
	}
	v.listed, v.watchErr = true, nil
	v.nodes = nil
	if watching {
		v.startWatching(ctx)
		changes := v.changes
		v.watch(func(ctx context.Context) error {
			return v.cluster.WatchRequests(ctx, version, func(name string, request *csr.Request) {
				send(ctx, changes, func() { v.putRequest(name, request) })
			})
		})
		return v.syncNodes(ctx) // now, rather than while a request waits
	}
	return nil
}

// syncNodes brings the Nodes up to date. An idle sweep never calls it.
func (v *view) syncNodes(ctx context.Context) error {
	if v.nodes != nil {
		return v.drain()
	}
	nodes, version, err := v.cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	v.nodes = csr.NewNodes(nodes...)
	if changes := v.changes; v.watch != nil {
		v.watch(func(ctx context.Context) error {
			return v.cluster.WatchNodes(ctx, version, func(name string, node *csr.Node) {
				send(ctx, changes, func() { v.putNode(name, node) })
			})
		})
	}
	return nil
}

func (v *view) startWatching(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var watches sync.WaitGroup
	changes := make(chan func(), 4096)
	v.changes = changes
	v.stop = func() { cancel(); watches.Wait() }
	v.watch = func(watch func(context.Context) error) {
		watches.Go(func() {
			err := watch(ctx)
			send(ctx, changes, func() { v.watchErr = err })
		})
	}
}

func send(ctx context.Context, changes chan<- func(), apply func()) {
	select {
	case changes <- apply:
	case <-ctx.Done():
	}
}

// drain applies the changes that have arrived. Once a watch has failed, it fails until the requests are listed anew.
func (v *view) drain() error {
	for range len(v.changes) {
		(<-v.changes)()
	}
	if v.watchErr != nil {
		v.close()
	}
	return v.watchErr
}

// holds reports whether a request is still as the view last saw it.
func (v *view) holds(request *csr.Request) bool {
	t := v.requests[request.Name]
	return t != nil && t.Request == request
}

// putRequest records a request, or its deletion if it is nil.
func (v *view) putRequest(name string, request *csr.Request) {
	old := v.requests[name]
	if old != nil && request != nil && old.UID == request.UID {
		// An approval is final, so news of it as pending is old news.
		if request.Version != old.Version && (old.State == csr.Pending || request.State != csr.Pending) {
			old.Request = request
			v.touch(request.Node)
		}
		return
	}
	if old != nil {
		delete(v.requests, name)
		v.byNode[old.Node] = slices.DeleteFunc(v.byNode[old.Node], func(t *tracked) bool { return t == old })
		if len(v.byNode[old.Node]) == 0 {
			delete(v.byNode, old.Node)
		}
		v.touch(old.Node)
	}
	if request != nil {
		t := &tracked{Request: request}
		v.requests[name] = t
		v.byNode[request.Node] = append(v.byNode[request.Node], t)
		v.touch(request.Node)
	}
}

// putNode records a Node, or its deletion if it is nil. A mere heartbeat wakes no pass.
func (v *view) putNode(name string, node *csr.Node) {
	old, existed := v.nodes.Named(name)
	if node == nil {
		v.nodes.Delete(name)
	} else {
		v.nodes.Put(withHeard(*node, old.Heard))
	}
	if existed != (node != nil) || existed && old.ProviderID != node.ProviderID {
		v.touch(name)
	}
}

func withHeard(node csr.Node, heard time.Time) csr.Node {
	if heard.After(node.Heard) {
		node.Heard = heard
	}
	return node
}

// readLeases adds to what the named Nodes' heartbeats say. Leases change too often to be watched.
func (v *view) readLeases(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	renewed, err := v.cluster.Leases(ctx, slices.Compact(slices.Sorted(slices.Values(names))))
	for name, at := range renewed {
		if node, ok := v.nodes.Named(name); ok {
			v.nodes.Put(withHeard(node, at))
		}
	}
	return err
}

// touch has a name judged again, if anything of it is pending.
func (v *view) touch(node string) {
	if slices.ContainsFunc(v.byNode[node], func(t *tracked) bool { return t.State == csr.Pending }) {
		v.dirty[node] = true
	} else {
		delete(v.dirty, node)
		delete(v.retry, node)
	}
}

// takeDue returns the names that need judging, and forgets that they do.
func (v *view) takeDue(now time.Time) []string {
	for name, at := range v.retry {
		if !at.After(now) {
			v.dirty[name] = true
		}
	}
	var due []string
	for name := range v.dirty {
		due = append(due, name)
		delete(v.retry, name)
	}
	clear(v.dirty)
	slices.Sort(due)
	return due
}

func (v *view) nextDue() time.Time {
	if len(v.dirty) > 0 {
		return time.Now()
	}
	var next alarm
	for _, at := range v.retry {
		next.set(at)
	}
	return next.Time
}

// requestsOf returns the requests that claim any of the instance's names.
func (v *view) requestsOf(i *instance.Instance) []*tracked {
	var found []*tracked
	for _, name := range i.AllNames() {
		found = append(found, v.byNode[name]...)
	}
	slices.SortFunc(found, func(a, b *tracked) int { return csr.Compare(a.Request, b.Request) })
	return found
}
