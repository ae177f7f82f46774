package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"
	certv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	certclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	retry "k8s.io/client-go/tools/watch"

	"github.com/nodevouch/nodevouch/infra/internal/lab"
	"github.com/nodevouch/nodevouch/internal/testpki"
)

const clusterID = "bench"

func parallel(n int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(32)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	check(group.Wait())
}

func (b *bench) launch(n int) (all []lab.Instance) {
	for len(all) < n {
		all = append(all, testpki.Must(b.aws.Launch(b.ctx, clusterID, "", int32(min(n-len(all), 1000))))...)
	}
	return all
}

func (b *bench) register(instances []lab.Instance) {
	parallel(len(instances), func(i int) error { return b.Register(b.ctx, instances[i].Name, instances[i].ProviderID(), time.Now()) })
}

// refile replaces all requests with one for each instance.
func (b *bench) refile(instances []lab.Instance, filing func(lab.Instance) *lab.Filing) {
	old := testpki.Must(b.CSRs.List(b.ctx, metav1.ListOptions{})).Items
	parallel(len(old), func(i int) error { return b.CSRs.Delete(b.ctx, old[i].Name, metav1.DeleteOptions{}) })
	parallel(len(instances), func(i int) error {
		_, err := b.File(b.ctx, filing(instances[i]))
		return err
	})
}

// blind approves with no check, under the same identity as nodevouch.
type blind struct {
	requests certclient.CertificateSigningRequestInterface
	ec2      *ec2.Client
}

func (b *bench) blind(kubeconfig string) blind {
	config := testpki.Must(clientcmd.BuildConfigFromFlags("", kubeconfig))
	config.QPS = -1
	return blind{certclient.NewForConfigOrDie(config).CertificateSigningRequests(), ec2.NewFromConfig(b.aws.Config, func(o *ec2.Options) { o.BaseEndpoint = &b.aws.URL })}
}

func (l blind) approve(ctx context.Context, request *certv1.CertificateSigningRequest) error {
	request.Status.Conditions = []certv1.CertificateSigningRequestCondition{{Type: certv1.CertificateApproved, Status: "True"}}
	_, err := l.requests.UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{})
	return err
}

// backlog compares ways to approve one pending request for each instance.
func (b *bench) backlog(title string, instances []lab.Instance, filing func(lab.Instance) *lab.Filing, variable, name string, startPeer func(string) *lab.Process) {
	b.StopSigner() // it would only compete for the cores
	kubeconfig := b.identity("approver")
	limit := b.blind(kubeconfig)
	compare(title, *rounds,
		contender{"limit: one listing, then blind writes", func() sample {
			b.refile(instances, filing)
			pending := testpki.Must(b.CSRs.List(b.ctx, metav1.ListOptions{})).Items
			return b.timed(func() int {
				members := []types.Filter{{Name: new("tag-key"), Values: []string{"kubernetes.io/cluster/" + clusterID}}}
				for pages := ec2.NewDescribeInstancesPaginator(limit.ec2, &ec2.DescribeInstancesInput{Filters: members, MaxResults: new(int32(1000))}); pages.HasMorePages(); {
					testpki.Must(pages.NextPage(b.ctx))
				}
				parallel(len(pending), func(i int) error { return limit.approve(b.ctx, &pending[i]) })
				return 0
			})
		}},
		contender{"nodevouch", func() sample {
			b.refile(instances, filing)
			return b.timed(func() int {
				mib, output := b.nodevouch("approve", "--kubeconfig", kubeconfig, "--cluster-id", clusterID)
				expect("approved", strings.Count(output, "verdict=approve"), len(instances))
				return mib
			})
		}},
		peer(variable, name, func(binary string) sample {
			b.refile(instances, filing)
			approvals, stop := b.approvals()
			defer stop()
			var p *lab.Process
			defer func() { p.Kill() }()
			return b.timed(func() int {
				p = startPeer(binary)
				for range instances {
					b.next(approvals, p)
				}
				return peakMiB(p.Cmd.Process.Pid)
			})
		}))
}

// watch follows the requests from now on, and resumes if the API server drops it for being slow.
func (b *bench) watch() watch.Interface {
	from := testpki.Must(b.CSRs.List(b.ctx, metav1.ListOptions{Limit: 1})).ResourceVersion
	return testpki.Must(retry.NewRetryWatcherWithContext(b.ctx, from, &cache.ListWatch{WatchFuncWithContext: b.CSRs.Watch}))
}

// approvals yields the name of each request as it is approved.
func (b *bench) approvals() (<-chan string, func()) {
	w := b.watch()
	names := make(chan string, 100_000)
	go func() {
		for change := range w.ResultChan() {
			if r, ok := change.Object.(*certv1.CertificateSigningRequest); ok && len(r.Status.Conditions) > 0 && r.Status.Conditions[0].Type == certv1.CertificateApproved {
				names <- r.Name
			}
		}
	}()
	return names, w.Stop
}

func (b *bench) next(approvals <-chan string, by *lab.Process) {
	select {
	case <-approvals:
	case <-b.ctx.Done():
		panic("interrupted")
	case <-time.After(2 * time.Minute):
		panic("nothing was approved:\n" + by.Log())
	}
}

func servingOf(i lab.Instance) *lab.Filing { return lab.ServingFiling(i.Name, i.Name, i.IP) }

func (b *bench) csrApprover(binary string) *lab.Process {
	return b.start([]string{"KUBECONFIG=" + b.Admin}, binary, "--bypass-dns-resolution", "--skip-deny-step",
		"--metrics-bind-address="+lab.FreeAddress(), "--health-probe-bind-address="+lab.FreeAddress())
}

func (b *bench) serving() {
	instances := b.launch(1000 * *scale)
	b.register(instances)
	b.backlog(fmt.Sprint(len(instances), " pending serving requests"), instances, servingOf, "CSR_APPROVER", "kubelet-csr-approver", b.csrApprover)
}

func (b *bench) bootstraps() {
	instances := b.launch(200 * *scale)
	filing := func(i lab.Instance) *lab.Filing {
		f := lab.BootstrapFiling(i.Name)
		f.User, f.Groups = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper", nil
		return f
	}
	if os.Getenv("MACHINE_APPROVER") != "" {
		b.createMachines(instances)
	}
	b.backlog(fmt.Sprint(len(instances), " bootstraps"), instances, filing, "MACHINE_APPROVER", "cluster-machine-approver", func(binary string) *lab.Process {
		_, port, _ := strings.Cut(lab.FreeAddress(), ":")
		return b.start([]string{"METRICS_BIND_ADDRESS=127.0.0.1", "METRICS_PORT=" + port, "KUBECONFIG=" + b.Admin}, binary,
			"--leader-elect=false", "--disable-status-controller", "--management-cluster-kubeconfig="+b.Admin, "--workload-cluster-kubeconfig="+b.Admin)
	})
}

// createMachines gives OpenShift's approver the objects that it has in place of a cloud.
func (b *bench) createMachines(instances []lab.Instance) {
	testpki.Must(b.Kubectl(b.ctx, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machines.machine.openshift.io}
spec:
  group: machine.openshift.io
  scope: Namespaced
  names: {plural: machines, kind: Machine}
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`, "create", "-f", "-"))
	testpki.Must(b.Kubectl(b.ctx, "", "wait", "--for=condition=established", "crd/machines.machine.openshift.io"))
	var machines strings.Builder
	for _, i := range instances {
		fmt.Fprintf(&machines, "---\napiVersion: machine.openshift.io/v1beta1\nkind: Machine\nmetadata: {name: %s}\nstatus: {addresses: [{type: InternalDNS, address: %s}]}\n", i.ID, i.Name)
	}
	testpki.Must(b.Kubectl(b.ctx, machines.String(), "create", "-f", "-"))
}

// watching times one request, from before it is filed until its approval is seen.
func (b *bench) watching() {
	b.StopSigner()
	instances, kubeconfig := b.launch(1), b.identity("approver")
	b.register(instances)
	i, limit := instances[0], b.blind(kubeconfig)
	measure := func(title string) {
		median := func(start func() *lab.Process, after func(name string)) sample {
			p := start()
			if p != nil {
				defer p.Kill()
			}
			approvals, stop := b.approvals()
			defer stop()
			var samples []sample
			for range 41 { // the first also waits for the process to start
				samples = append(samples, b.timed(func() int {
					after(testpki.Must(b.File(b.ctx, servingOf(i))))
					b.next(approvals, p)
					return 0
				}))
				time.Sleep(20 * time.Millisecond)
			}
			slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.Took, b.Took) })
			s := samples[len(samples)/2]
			if p != nil {
				s.MiB = peakMiB(p.Cmd.Process.Pid)
			}
			return s
		}
		compare(title, *rounds,
			contender{"limit: one look-up, one write", func() sample {
				w := b.watch()
				defer w.Stop()
				return median(func() *lab.Process { return nil }, func(name string) {
					for change := range w.ResultChan() {
						if r, ok := change.Object.(*certv1.CertificateSigningRequest); ok && r.Name == name {
							testpki.Must(limit.ec2.DescribeInstances(b.ctx, &ec2.DescribeInstancesInput{Filters: []types.Filter{{Name: new("private-ip-address"), Values: []string{i.IP}}}}))
							check(limit.approve(b.ctx, r))
							return
						}
					}
				})
			}},
			contender{"nodevouch", func() sample {
				return median(func() *lab.Process {
					return b.start(nil, b.Built("nodevouch"), "approve", "--wait=1h", "--kubeconfig", kubeconfig, "--cluster-id", clusterID)
				}, func(string) {})
			}},
			peer("CSR_APPROVER", "kubelet-csr-approver", func(binary string) sample {
				return median(func() *lab.Process { return b.csrApprover(binary) }, func(string) {})
			}))
	}
	measure("One request, while watching")

	nodes, refused := 5000**scale, 1000**scale
	parallel(nodes, func(n int) error {
		return b.Register(b.ctx, fmt.Sprint("node-", n), fmt.Sprint("aws:///a/i-", n), time.Now())
	})
	parallel(refused, func(n int) error {
		_, err := b.File(b.ctx, lab.BootstrapFiling(fmt.Sprintf("ip-10-0-%d-%d", n/250, n%250)))
		return err
	})
	measure(fmt.Sprintf("The same, among %d Nodes and %d requests that stay pending", nodes, refused))
}
