package approve

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// TestAWriteThatWaitsItsTurn changes the world while the first writes are on their way, and one more is not yet.
func TestAWriteThatWaitsItsTurn(t *testing.T) {
	for name, c := range map[string]struct {
		writeTakes time.Duration
		change     func(f *fake)
		// reason is empty where the request could not be judged again.
		reason csr.Reason
	}{
		"asks the cloud again once its word is old": {factsLife + time.Second, func(f *fake) {
			for n := range f.instances {
				f.instances[n].State = instance.Stopped
			}
		}, csr.InstanceNotRunning},
		"sees a Node that no watch told of": {time.Second, func(f *fake) {
			for _, i := range f.instances {
				f.nodes[i.Names[0]] = csr.Node{Name: i.Names[0], ProviderID: i.ID, Heard: time.Now()}
			}
		}, "node-alive"},
		"is not made once a watch has failed": {time.Second, func(f *fake) {
			f.failing["WatchNodes"], f.failing["Nodes"] = errDown, errDown
		}, ""},
	} {
		onFakeClock(t, name, func(t *testing.T, f *fake, a *Approver) {
			for n := range parallelWrites + 1 {
				f.launch(fmt.Sprint("n", n), "member")
				f.file(fmt.Sprint("n", n))
			}
			f.writeTakes = c.writeTakes
			after(time.Millisecond, func() { f.edit(func() { c.change(f) }) })
			result, err := a.Run(t.Context(), Job{Until: time.Now().Add(5 * time.Minute)})

			want := map[csr.Reason]int{"vouched": parallelWrites}
			if c.reason == "" {
				require.ErrorIs(t, err, errDown)
			} else {
				require.NoError(t, err)
				want[c.reason] = 1
			}
			got := map[csr.Reason]int{}
			for _, d := range result.Decisions {
				got[d.Reason]++
			}
			assert.Equal(t, want, got)
		})
	}
}

func TestAnAliasGetsNoSecondIdentityWhileTheWatchOfNodesHangs(t *testing.T) {
	onFakeClock(t, "", func(t *testing.T, f *fake, a *Approver) {
		f.launch("a.example", "member")
		f.file("a.example")
		after(time.Second, func() {
			f.edit(func() { f.nodes["a.example"] = csr.Node{Name: "a.example", Heard: time.Now()} })
			f.file("a")
		})
		result, err := a.Run(t.Context(), Job{Until: time.Now().Add(time.Minute)})
		require.NoError(t, err)
		require.Len(t, result.Decisions, 2)
		assert.Equal(t, []csr.Reason{"already-joined", "vouched"}, []csr.Reason{result.Decisions[0].Reason, result.Decisions[1].Reason})
	})
}

func TestABacklog(t *testing.T) {
	backlog := func(f *fake) (serving []string, bootstrap string) {
		for _, name := range []string{"a", "b", "c"} {
			f.launch(name, "member")
			f.register(name, time.Now())
			serving = append(serving, f.file(name, name))
		}
		f.launch("z", "member")
		f.writeTakes = time.Second
		return serving, f.file("z")
	}
	onFakeClock(t, "has new nodes go first, and is looked up one batch ahead", func(t *testing.T, f *fake, a *Approver) {
		serving, bootstrap := backlog(f)
		var order []string
		var lookUps []int
		f.onApprove = func(request string) {
			order = append(order, request)
			lookUps = append(lookUps, f.calls["Find"])
		}
		_, err := a.Run(t.Context(), Job{})
		require.NoError(t, err)
		assert.Equal(t, append([]string{bootstrap}, serving...), order)
		assert.Equal(t, []int{2, 3, 4, 4}, lookUps)
	})
	onFakeClock(t, "is looked up again if the answer has aged while it waited", func(t *testing.T, f *fake, a *Approver) {
		serving, _ := backlog(f)
		f.writeTakes = factsLife + time.Second
		after(time.Millisecond, func() { f.edit(func() { f.instances[0].State = instance.Stopped }) })
		result, err := a.Run(t.Context(), Job{})
		require.NoError(t, err)
		assert.Equal(t, []string{serving[0], "instance-not-running"}, []string{result.Decisions[0].CSR, string(result.Decisions[0].Reason)})
	})
	onFakeClock(t, "goes no further once a watch has failed", func(t *testing.T, f *fake, a *Approver) {
		serving, _ := backlog(f)
		after(time.Millisecond, func() { f.fail("WatchNodes", errDown) })
		_, err := a.Run(t.Context(), Job{Until: time.Now().Add(time.Minute)})
		require.ErrorIs(t, err, errDown)
		for _, request := range serving {
			assert.Equal(t, csr.Pending, f.state(request))
		}
	})
}

func TestTwoRequestsOfOneSecondGetOneKey(t *testing.T) {
	onFakeClock(t, "", func(t *testing.T, f *fake, a *Approver) {
		f.launch("a", "member")
		f.writeTakes = 100 * time.Millisecond
		first := f.file("a")
		after(time.Millisecond, func() {
			second := f.file("a")
			f.edit(func() {
				r := f.requests[second]
				r.Created = f.requests[first].Created
				f.requests[second] = r
			})
		})
		_, err := a.Run(t.Context(), Job{})
		require.NoError(t, err)
		result, err := a.Run(t.Context(), Job{})
		require.NoError(t, err)
		require.Len(t, result.Decisions, 1)
		assert.Equal(t, csr.Issued, f.state(first))
		assert.Equal(t, csr.Reason("superseded"), result.Decisions[0].Reason)
	})
}
