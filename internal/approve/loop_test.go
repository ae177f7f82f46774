package approve

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodevouch/nodevouch/internal/fault"
	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

var errDown = errors.New("down")

// onFakeClock runs a test in which time passes only when everything waits.
func onFakeClock(t *testing.T, name string, test func(t *testing.T, f *fake, a *Approver)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f, a := newFake()
			test(t, f, a)
		})
	})
}

func after(d time.Duration, do func()) { time.AfterFunc(d, do) }

// followA follows the launch of i-a for ten minutes, and returns how long that took.
func followA(t *testing.T, a *Approver) (Progress, time.Duration, error) {
	t.Helper()
	began := time.Now()
	result, err := a.Run(t.Context(), Job{Launches: []Launch{{ID: "i-a", Until: began.Add(10 * time.Minute)}}, Patience: time.Minute})
	return result.Machines[0], time.Since(began), err
}

func TestHowALaunchEnds(t *testing.T) {
	joins := func(f *fake) {
		f.launch("a", "member")
		after(10*time.Second, func() { f.file("a") })
		after(20*time.Second, func() { f.register("a", time.Now()) })
	}
	for name, c := range map[string]struct {
		history func(*fake)
		step    Step
		took    time.Duration
		overdue bool
	}{
		"with its serving certificate":    {func(f *fake) { joins(f); after(30*time.Second, func() { f.file("a", "a") }) }, Finished, 30 * time.Second, false},
		"or a minute after its last sign": {joins, Finished, 80 * time.Second, false},
		"a refused serving request":       {func(f *fake) { joins(f); after(30*time.Second, func() { f.file("a", "b") }) }, stepServingApproval, 10 * time.Minute, true},
		"no request":                      {func(f *fake) { f.launch("a", "member") }, stepClientRequest, 10 * time.Minute, true},
		"no signer":                       {func(f *fake) { f.noSigner = true; f.launch("a", "member"); f.file("a") }, stepClientCertificate, 10 * time.Minute, true},
		"no registration":                 {func(f *fake) { f.launch("a", "member"); f.file("a") }, stepRegistration, 10 * time.Minute, true},
		"an old Node that stays silent":   {func(f *fake) { f.launch("a", "member"); f.register("a", time.Now().Add(-time.Hour)) }, stepHeartbeat, 10 * time.Minute, true},
		"an old Node whose Lease wakes": {func(f *fake) {
			f.launch("a", "member")
			f.register("a", time.Now().Add(-time.Hour))
			after(5*time.Second, func() { f.edit(func() { f.leases["a"] = time.Now() }) })
		}, Finished, time.Minute, false},
		"no member":      {func(f *fake) { f.launch("a") }, "not-a-member", 0, false},
		"never known":    {func(*fake) {}, "instance-not-found", 192 * time.Second, false},
		"known too late": {func(f *fake) { after(2500*time.Millisecond, func() { f.launch("a") }) }, "not-a-member", 3 * time.Second, false},
		"terminated": {func(f *fake) {
			f.launch("a", "member")
			after(time.Second, func() { f.edit(func() { f.instances[0].State = instance.Terminated }) })
		}, "instance-not-running", 32 * time.Second, false},
	} {
		onFakeClock(t, name, func(t *testing.T, f *fake, a *Approver) {
			c.history(f)
			p, took, err := followA(t, a)
			require.NoError(t, err)
			assert.Equal(t, []any{c.step, c.took, c.overdue}, []any{p.Step, took, p.Overdue}, p.Message)
			if c.step == "not-a-member" {
				assert.Zero(t, f.count("Requests")+f.count("Nodes"), "the cluster is not listed")
			}
		})
	}
}

func TestANamedMachine(t *testing.T) {
	wait := func(t *testing.T, a *Approver) Progress {
		result, err := a.Run(t.Context(), Job{Launches: []Launch{{Name: "a", Named: true, Until: time.Now().Add(10 * time.Minute)}}})
		require.NoError(t, err)
		return result.Machines[0]
	}
	onFakeClock(t, "that was reinstalled is waited for, though its old Node is there", func(t *testing.T, f *fake, a *Approver) {
		f.launch("a", "member")
		f.register("a", time.Now())
		time.Sleep(72 * time.Hour)
		after(time.Minute, func() { f.file("a") })
		after(2*time.Minute, func() { f.register("a", time.Now()) })
		assert.Equal(t, Finished, wait(t, a).Step)
		assert.Equal(t, csr.Issued, f.state("csr-1"))
	})
	// A loop that spins would keep the fake clock, and this test, from ever moving on.
	onFakeClock(t, "that stops while it settles is waited for quietly", func(t *testing.T, f *fake, a *Approver) {
		f.launch("a", "member")
		f.register("a", time.Now())
		after(time.Second, func() { f.edit(func() { f.instances[0].State = instance.Stopped }) })
		assert.Equal(t, Step(csr.InstanceNotRunning), wait(t, a).Step)
	})
}

func TestWatching(t *testing.T) {
	// watching runs a job without end for the length of the test.
	watching := func(t *testing.T, a *Approver) chan Launch {
		ctx, stop := context.WithCancel(t.Context())
		incoming, done := make(chan Launch, 1), make(chan error)
		go func() {
			_, err := a.Run(ctx, Job{Incoming: incoming})
			done <- err
		}()
		t.Cleanup(func() { stop(); assert.ErrorIs(t, <-done, context.Canceled) })
		return incoming
	}
	pass := func(d time.Duration) { time.Sleep(d); synctest.Wait() }

	onFakeClock(t, "a request that is ahead of the cloud is asked about again", func(t *testing.T, f *fake, a *Approver) {
		watching(t, a)
		request := f.file("a")
		pass(1500 * time.Millisecond)
		f.launch("a", "member")
		pass(time.Second)
		assert.Equal(t, csr.Issued, f.state(request))
	})
	onFakeClock(t, "a launch wakes a request that has waited long", func(t *testing.T, f *fake, a *Approver) {
		incoming := watching(t, a)
		f.launch("a")
		request := f.file("a")
		pass(10 * time.Minute)
		f.edit(func() { f.instances[0].Tags = map[string]string{"member": ""} })
		incoming <- Launch{ID: "i-a", Until: time.Now().Add(time.Minute)}
		pass(0)
		assert.Equal(t, csr.Issued, f.state(request))
	})
	onFakeClock(t, "a launch that cannot be looked up is given up in time", func(t *testing.T, f *fake, a *Approver) {
		f.fail("Find", errDown)
		watching(t, a) <- Launch{ID: "i-a", Until: time.Now().Add(time.Minute)}
		pass(2 * time.Minute)
		before := f.count("Find")
		pass(time.Hour)
		assert.Equal(t, before, f.count("Find"))
	})
	onFakeClock(t, "deleting a stale Node frees its name at once", func(t *testing.T, f *fake, a *Approver) {
		f.launch("a", "member")
		f.register("a", time.Now())
		watching(t, a)
		request := f.file("a")
		pass(0)
		require.Equal(t, csr.Pending, f.state(request))
		f.deleteNode("a")
		pass(0)
		assert.Equal(t, csr.Issued, f.state(request))
	})
	onFakeClock(t, "junk costs the cloud one call a minute", func(t *testing.T, f *fake, a *Approver) {
		watching(t, a)
		for n := range 100 {
			f.file(fmt.Sprint("junk-", n))
			pass(time.Second)
		}
		pass(10 * time.Minute)
		before := f.count("Find")
		pass(640 * time.Second)
		assert.Equal(t, 10, f.count("Find")-before)
	})
	onFakeClock(t, "nothing is approved while the Nodes cannot be seen", func(t *testing.T, f *fake, a *Approver) {
		f.launch("a", "member")
		watching(t, a)
		pass(0)
		f.fail("Nodes", errDown)
		f.fail("WatchNodes", errDown)
		pass(0)
		request := f.file("a")
		pass(10 * time.Minute)
		assert.Equal(t, csr.Pending, f.state(request))
		assert.Less(t, f.count("Requests"), 80, "it backs off")
		f.fail("Nodes", nil)
		f.fail("WatchNodes", nil)
		pass(maxBackoff)
		assert.Equal(t, csr.Issued, f.state(request))
	})
	onFakeClock(t, "a watch that always fails does not have the cluster listed without pause", func(t *testing.T, f *fake, a *Approver) {
		f.fail("WatchRequests", errDown)
		watching(t, a)
		pass(10 * time.Minute)
		assert.Less(t, f.count("Requests"), 80)
	})
}

func TestErrors(t *testing.T) {
	for _, call := range []string{"Find", "Requests", "Nodes", "Node", "Leases"} {
		onFakeClock(t, "an error of "+call+" means no approval", func(t *testing.T, f *fake, a *Approver) {
			f.launch("a", "member")
			f.register("a", time.Now().Add(-time.Hour))
			request := f.file("a")
			f.fail(call, errDown)
			result, err := a.Run(t.Context(), Job{})
			require.ErrorIs(t, err, errDown)
			assert.Empty(t, result.Decisions)
			assert.Equal(t, csr.Pending, f.state(request))
		})
	}
	onFakeClock(t, "one write that fails stops no other", func(t *testing.T, f *fake, a *Approver) {
		f.launch("a", "member")
		f.launch("b", "member")
		f.register("b", time.Now())
		failing, other := f.file("a"), f.file("b", "b")
		f.fail("Approve a", errDown)
		result, err := a.Run(t.Context(), Job{})
		require.ErrorIs(t, err, errDown)
		assert.Equal(t, []csr.State{csr.Pending, csr.Issued}, []csr.State{f.state(failing), f.state(other)})
		assert.Len(t, result.Decisions, 1, "only what landed is reported as approved")
	})
	onFakeClock(t, "a watch whose history has expired is a failure only if it does so again at once", func(t *testing.T, f *fake, a *Approver) {
		after(time.Second, func() { f.fail("WatchNodes", fault.ErrListAgain) })
		var listings []int
		_, err := a.Run(t.Context(), Job{Until: time.Now().Add(time.Minute), OnHealth: func(err error) {
			if err != nil {
				listings = append(listings, f.count("Nodes"))
			}
		}})
		require.ErrorIs(t, err, fault.ErrListAgain)
		assert.Equal(t, []int{2}, listings)
	})
	onFakeClock(t, "a cluster too slow for any write is an error, and no endless pass", func(t *testing.T, f *fake, a *Approver) {
		f.launch("a", "member")
		f.register("a", time.Now().Add(-time.Hour))
		f.file("a")
		f.leasesTake = factsLife + time.Second
		_, err := a.Run(t.Context(), Job{})
		assert.ErrorContains(t, err, "the API server took 61 seconds")
	})
	onFakeClock(t, "patience ends", func(t *testing.T, f *fake, a *Approver) {
		f.fail("Find", errDown)
		p, took, err := followA(t, a)
		require.ErrorIs(t, err, errDown)
		assert.InDelta(t, time.Minute+maxBackoff/2, took, float64(maxBackoff/2))
		assert.False(t, p.Ended)
	})
	onFakeClock(t, "a denial just after an outage is given a minute", func(t *testing.T, f *fake, a *Approver) {
		f.fail("Requests", errDown)
		after(5*time.Minute, func() { f.fail("Requests", fault.Setupf("denied")) })
		began := time.Now()
		_, err := a.Run(t.Context(), Job{Until: began.Add(time.Hour), Patience: time.Hour})
		require.EqualError(t, err, "denied")
		assert.InDelta(t, 5*time.Minute+warmUp, time.Since(began), float64(maxBackoff))
	})
	onFakeClock(t, "a missing right is not waited out", func(t *testing.T, f *fake, a *Approver) {
		f.fail("Find", fault.Setupf("denied"))
		_, took, err := followA(t, a)
		require.EqualError(t, err, "denied")
		assert.Zero(t, took)
	})
}

func TestAnIdlePassReadsOnlyTheRequests(t *testing.T) {
	f, a := newFake()
	f.file("Not_A_Name")
	result, err := a.Run(t.Context(), Job{})
	require.NoError(t, err)
	assert.Equal(t, csr.Reason("invalid-node-name"), result.Decisions[0].Reason)
	assert.Equal(t, map[string]int{"Requests": 1}, f.calls)
}
