package approve

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodevouch/nodevouch/pkg/csr"
	"github.com/nodevouch/nodevouch/pkg/digest"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// TestNotices sweeps every minute for three hours, and asserts all that is said.
func TestNotices(t *testing.T) {
	retrying := func(f *fake, minute int) {
		if minute%15 == 0 && minute < 120 {
			f.file("a")
		}
	}
	honestRetry := func(f *fake, minute int) {
		switch minute {
		case 0:
			f.launch("a", "member")
			f.file("a")
			f.file("a")
		case 1:
			f.register("a", time.Now())
		case 61:
			delete(f.requests, "csr-1")
		}
	}
	for name, c := range map[string]struct {
		history func(f *fake, minute int)
		want    []string
		advice  string
	}{
		"a stuck kubelet that keeps retrying": {func(f *fake, minute int) {
			if minute == 0 {
				f.launch("a")
			}
			retrying(f, minute)
		}, []string{"15: a has waited 15 minutes for its certificate"}, "not-a-member"},
		"a new reason is new": {func(f *fake, minute int) {
			if retrying(f, minute); minute == 40 {
				f.launch("a")
			}
		}, []string{"15: a has waited 15 minutes for its certificate", "40: a has waited 40 minutes for its certificate"}, "nodevouch doctor a"},
		"no signer": {func(f *fake, minute int) {
			if f.noSigner = true; minute == 0 {
				f.launch("a", "member")
			}
			retrying(f, minute)
		}, []string{"15: a has waited 15 minutes for its certificate"}, "kube-controller-manager"},
		"a cloud that is down": {func(f *fake, minute int) {
			f.fail("Find", errDown)
			retrying(f, minute)
		}, []string{"15: node certificate requests are not being approved"}, "down"},
		"a member that never asks": {func(f *fake, minute int) {
			if minute == 3 {
				f.launch("a", "member")
			}
		}, []string{"40: a has not joined 37 minutes after it started"}, "it has filed no certificate request"},
		"junk hides no member that never asks": {func(f *fake, minute int) {
			if minute == 0 {
				f.launch("a", "member")
				f.file("junk")
			}
		}, []string{"15: junk has waited 15 minutes for its certificate", "30: a has not joined 30 minutes after it started"}, "nodevouch doctor"},
		"a member that never registers": {func(f *fake, minute int) {
			if minute == 0 {
				f.launch("a", "member")
				f.file("a")
			}
		}, []string{"30: a has not joined 30 minutes after it started"}, "has not registered a Node"},
		"two keys": {func(f *fake, minute int) {
			switch minute {
			case 1:
				f.launch("a", "member")
				f.file("a")
			case 2:
				f.file("a")
			case 3:
				f.register("a", time.Now())
			}
		}, []string{"10: 2 keys were certified as node a in one launch"}, "kubectl drain a"},

		"an honest retry, whose approved request is cleaned up after an hour": {history: honestRetry},
		"a refused serving request, and then a good one that is cleaned up": {history: func(f *fake, minute int) {
			switch minute {
			case 0:
				f.launch("a", "member")
				f.register("a", time.Now())
				f.file("a", "b")
				f.file("a", "a")
			case 61:
				delete(f.requests, "csr-2")
			}
		}},
		"a failure of the cloud, while only a dead request is pending": {history: func(f *fake, minute int) {
			if honestRetry(f, minute); minute == 61 {
				f.fail("Find", errDown)
			}
		}},
		"a restart with a key of its own": {history: func(f *fake, minute int) {
			switch minute {
			case 0:
				f.launch("a", "member")
				f.file("a")
			case 20:
				f.instances[0].Started = time.Now()
				f.file("a")
			case 1, 21:
				f.register("a", time.Now())
			}
		}},
		"a scale-in that leaves requests behind": {history: func(f *fake, minute int) {
			if minute == 0 {
				f.launch("a", "member")
				f.instances[0].State = instance.Terminated
				f.file("a")
				f.file("gone", "gone")
			}
		}},
		"a Node that is deleted ahead of its instance": {history: func(f *fake, minute int) {
			switch minute {
			case 0:
				f.launch("a", "member")
				f.register("a", time.Now())
				f.file("a", "a")
			case 45:
				f.deleteNode("a")
			case 90: // the hourly cleaner's turn
				clear(f.requests)
			}
		}},
		"an excluded bastion": {history: func(f *fake, minute int) {
			if minute == 0 {
				f.launch("a", "member", "bastion")
			}
		}},
		"a request that a person denied": {history: func(f *fake, minute int) {
			if minute == 0 {
				r := f.requests[f.file("a")]
				r.State = csr.Denied
				f.put(r)
			}
		}},
	} {
		onFakeClock(t, name, func(t *testing.T, f *fake, a *Approver) {
			var said []string
			var memory digest.Memory
			for minute := range 180 {
				c.history(f, minute)
				_, situation, _ := a.Sweep(t.Context(), minute%10 == 0)
				d, change := digest.Compose(situation, memory, time.Now())
				memory = change.Apply(memory)
				for _, e := range d.Open {
					said = append(said, fmt.Sprintf("%d: %s", minute, e.What))
					assert.Contains(t, e.Action, c.advice)
				}
				time.Sleep(time.Minute)
			}
			assert.Equal(t, c.want, said)
		})
	}
}
