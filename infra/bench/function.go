package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodevouch/nodevouch/infra/lab"
	"github.com/nodevouch/nodevouch/internal/testpki"
)

const idleTick = `{"detail-type": "Scheduled Event", "time": "2026-01-01T00:01:00Z"}`

func functionMiB(f *lab.Function) (mib int) {
	for _, pid := range f.Children() {
		mib = max(mib, peakMiB(pid))
	}
	return mib
}

// coldStart times the first invocation, for which the emulator starts the program.
func (b *bench) coldStart() {
	kubeconfig := b.identity("approver")
	token := testpki.Must(clientcmd.BuildConfigFromFlags("", kubeconfig)).BearerToken
	check(b.aws.PutSecret(b.ctx, "secretsmanager://kubeconfig", string(testpki.Must(os.ReadFile(kubeconfig)))))
	invocation := func(name string, warm bool, env ...string) func() sample {
		return func() sample {
			f := testpki.Must(b.StartFunction(b.ctx, name, slices.Concat(b.aws.Env(), env, []string{"NODEVOUCH_CLUSTER_ID=" + clusterID})...))
			defer f.Kill()
			if warm {
				testpki.Must(f.Invoke(b.ctx, idleTick))
			}
			s := b.timed(func() int { testpki.Must(f.Invoke(b.ctx, idleTick)); return 0 })
			s.MiB = functionMiB(f)
			return s
		}
	}
	compare("Cold start and an idle sweep", 5**rounds,
		contender{"limit: an empty function, one call", invocation("limit", false, "CA="+b.CA.PEM(), "TOKEN="+token, "URL="+b.URL+"/apis/certificates.k8s.io/v1/certificatesigningrequests")},
		contender{"nodevouch", invocation("approve", false, "NODEVOUCH_KUBECONFIG="+kubeconfig)},
		contender{"nodevouch, kubeconfig from a secret", invocation("approve", false, "NODEVOUCH_KUBECONFIG=secretsmanager://kubeconfig")},
		contender{"nodevouch, warm", invocation("approve", true, "NODEVOUCH_KUBECONFIG="+kubeconfig)})
	for _, name := range []string{"approve", "scan", "webhook"} {
		fmt.Printf("  %s is %.1f MB\n", name, float64(testpki.Must(os.Stat(b.Built(name))).Size())/1e6)
	}
}

// replay has 1,000 instances launch at once, into a cluster of 5,000, through the function as the template runs it.
func (b *bench) replay() {
	const launches, others, batchSize, concurrency = 1000, 4000, 500, 2
	parallel(others, func(n int) error {
		return b.Register(b.ctx, fmt.Sprint("node-", n), fmt.Sprint("aws:///a/i-", n), time.Now())
	})
	instances := b.launch(launches)
	proxy := lab.NewProxy(b.URL, b.CA)
	defer proxy.Stop()
	kubeconfig := testpki.Must(b.Write("proxied", strings.Replace(testpki.Must(b.Mint(b.ctx, "approver")), b.URL, proxy.URL, 1)))

	batches := make(chan string, launches)
	for batch := range slices.Chunk(instances, batchSize) {
		var events []string
		for _, i := range batch {
			events = append(events, i.Event())
		}
		batches <- lab.Batch(events...)
	}
	close(batches)

	var billed, peak atomic.Int64
	var joined time.Duration
	s := b.timed(func() int {
		began := time.Now()
		var pollers sync.WaitGroup
		for range concurrency {
			f := testpki.Must(b.StartFunction(b.ctx, "approve", append(b.aws.Env(), "NODEVOUCH_KUBECONFIG="+kubeconfig, "NODEVOUCH_CLUSTER_ID="+clusterID,
				"AWS_LAMBDA_FUNCTION_TIMEOUT=630", "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=256")...))
			pollers.Go(func() {
				for batch := range batches {
					invoked := time.Now()
					expect("failed launches", strings.Count(testpki.Must(f.Invoke(b.ctx, batch)), "itemIdentifier"), 0)
					billed.Add(int64(time.Since(invoked)))
					peak.Store(max(peak.Load(), int64(functionMiB(f))))
				}
			})
		}
		b.joinAll(instances)
		joined = time.Since(began)
		pollers.Wait()
		return int(peak.Load())
	})
	writes := len(slices.DeleteFunc(proxy.Calls(), func(c lab.Call) bool { return c.Method != http.MethodPut }))
	fmt.Printf("\n%d launches in batches of %d, %d at once, among %d other Nodes\n", launches, batchSize, concurrency, others)
	fmt.Printf("  all joined after %s; %s of Lambda time; %d MiB at most\n  %d conflicts in %d writes; %d EC2 calls, which kept the functions waiting for moto for %s\n",
		short(joined), short(time.Duration(billed.Load())), s.MiB, writes-2*launches, writes, s.Calls, short(s.Moto))
}

// joinAll acts as all the kubelets. One watch tells them of their certificates, where a poll for each would swamp the API server.
func (b *bench) joinAll(instances []lab.Instance) {
	issued := map[string]chan struct{}{}
	for _, i := range instances {
		issued[i.Name] = make(chan struct{}, 2)
	}
	w := b.watch()
	defer w.Stop()
	go func() {
		for change := range w.ResultChan() {
			if r, ok := change.Object.(*certv1.CertificateSigningRequest); ok && len(r.Status.Certificate) > 0 {
				issued[r.Name[2:]] <- struct{}{}
			}
		}
	}()
	calls := make(chan struct{}, 32)
	var kubelets sync.WaitGroup
	for _, i := range instances {
		kubelets.Go(func() {
			for step, f := range []*lab.Filing{lab.BootstrapFiling(i.Name), servingOf(i)} {
				calls <- struct{}{}
				if f.Name = fmt.Sprint(step, "-", i.Name); step == 1 {
					check(b.Register(b.ctx, i.Name, i.ProviderID(), time.Now()))
				}
				testpki.Must(b.File(b.ctx, f))
				<-calls
				select {
				case <-issued[i.Name]:
				case <-b.ctx.Done():
					return
				}
			}
		})
	}
	kubelets.Wait()
}
