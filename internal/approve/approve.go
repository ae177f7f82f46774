// Package approve is the loop that gets provable requests approved: list, look
// up, decide, write, watch. The sweep, a batch of launches, --wait and serve are
// all this one loop, with different launches and deadlines.
package approve

import (
	"context"
	"log/slog"
	"time"

	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// Cloud vouches for instances.
type Cloud interface {
	// String says where the instances are looked for.
	String() string
	Find(ctx context.Context, q instance.Query, members instance.Membership) ([]instance.Instance, error)
	// BatchSize is how many nodes one call can ask about. It is 0 if every Find costs a whole listing.
	BatchSize() int
	// Members lists the running members. It may leave their Started zero where that is costly to learn.
	Members(ctx context.Context, members instance.Membership) ([]instance.Instance, error)
}

// Cluster holds the requests and the Nodes. The watches return only with an
// error, after which the changes that they reported may be incomplete.
type Cluster interface {
	Requests(ctx context.Context) (requests []*csr.Request, version string, err error)
	Request(ctx context.Context, name string) (*csr.Request, error)
	WatchRequests(ctx context.Context, version string, changed func(name string, request *csr.Request)) error
	Approve(ctx context.Context, request *csr.Request, message string) (landed bool, err error)

	Nodes(ctx context.Context) (nodes []csr.Node, version string, err error)
	Node(ctx context.Context, name string) (*csr.Node, error)
	WatchNodes(ctx context.Context, version string, changed func(name string, node *csr.Node)) error
	Leases(ctx context.Context, names []string) (map[string]time.Time, error)
}

// Approver holds what all runs share. Any number may be under way at once.
type Approver struct {
	Cloud   Cloud
	Cluster Cluster
	Policy  csr.Policy
	// Settle is how long a node that asks for no serving certificate must be quiet to count as finished.
	Settle time.Duration
	DryRun bool
	Log    *slog.Logger
}

// Launch is a machine to follow until it has finished joining.
type Launch struct {
	// ID is an instance ID. Name is a node name, for a launch without one.
	ID, Name string
	// Until is when to stop following it. It gets one look even if that is past.
	Until time.Time
	// Named says that the operator named the machine, which restricts the run to named ones and eases the rule for them.
	Named bool
}

// Job says how long a run lasts. The zero value is one pass.
type Job struct {
	Launches []Launch
	// Until keeps the run watching, launches or not.
	Until time.Time
	// Incoming brings more launches. With it, the run lasts until its context ends.
	Incoming <-chan Launch
	// Patience is how long the run keeps trying while the cloud or the cluster fails.
	Patience time.Duration

	// The hooks are optional, and are called from the run's own goroutine.
	OnDecision func(csr.Decision)
	OnProgress func(Progress)
	// OnHealth is told the outcome of each step.
	OnHealth func(error)
}

// Result is how a run left things.
type Result struct {
	// Decisions holds those that approved, and the last for each request that is still pending.
	Decisions []csr.Decision
	// Machines has the progress of each of Job.Launches.
	Machines []Progress
}

// Run approves what is provable until the job is over. With an error, the
// Result still holds what was done before it.
func (a *Approver) Run(ctx context.Context, job Job) (Result, error) {
	r := newRun(a, job)
	err := r.loop(ctx)
	return r.result(), err
}
