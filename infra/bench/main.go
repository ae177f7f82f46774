// Bench measures nodevouch, the limit and the peers in one run, on the lab. make bench runs it; docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nodevouch/nodevouch/infra/lab"
	"github.com/nodevouch/nodevouch/internal/testpki"
)

var (
	rounds = flag.Int("rounds", 5, "how often to measure each")
	scale  = flag.Int("scale", 1, "how many times the usual size")
	only   = flag.String("only", "", "a pattern of the workloads to run")
)

// bench is one workload's lab. Each gets a control plane of its own, so that none pays for another's objects.
type bench struct {
	*lab.Kube
	ctx context.Context //nolint:containedctx // it lives for one workload
	aws *lab.AWS
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("%s/%s, %d cores, %s, %d rounds\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), *rounds)
	for _, w := range []struct {
		name string
		run  func(*bench)
	}{
		{"serving", (*bench).serving}, {"bootstraps", (*bench).bootstraps}, {"watching", (*bench).watching}, {"secrets", (*bench).secrets},
		{"files", (*bench).files}, {"cold", (*bench).coldStart}, {"replay", (*bench).replay},
	} {
		if regexp.MustCompile(*only).MatchString(w.name) {
			run(ctx, w.run)
		}
	}
}

// run lets a failure panic: a benchmark has nothing better to do with one, and the lab is still closed.
func run(ctx context.Context, workload func(*bench)) {
	l := testpki.Must(lab.New())
	defer l.Close()
	workload(&bench{Kube: testpki.Must(l.StartKube(ctx, lab.Current)), ctx: ctx, aws: testpki.Must(l.StartAWS(ctx))})
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func expect(what string, got, want int) {
	if got != want {
		panic(fmt.Sprintf("%s: %d, not %d", what, got, want))
	}
}

// sample is one measurement. Moto is the part of Took that was spent waiting for the emulator.
type sample struct {
	Took, Moto time.Duration
	MiB, Calls int
}

// contender measures once. A peer's is nil if its binary was not given.
type contender struct {
	name    string
	measure func() sample
}

func peer(variable, name string, measure func(binary string) sample) contender {
	if binary := os.Getenv(variable); binary != "" {
		return contender{name, func() sample { return measure(binary) }}
	}
	return contender{name: name + " (set " + variable + ")"}
}

// compare takes the contenders in turn, round after round, so that drift falls on all alike. The first is the limit.
func compare(title string, rounds int, contenders ...contender) {
	samples := make([][]sample, len(contenders))
	for range rounds {
		for n, c := range contenders {
			if c.measure != nil {
				samples[n] = append(samples[n], c.measure())
			}
		}
	}
	fmt.Printf("\n%s\n  %-40s %10s %22s %8s %10s %13s %5s %4s\n", title, "", "median", "spread", "x limit", "moto", "x, less moto", "MiB", "EC2")
	var limit sample
	for n, c := range contenders {
		if c.measure == nil {
			fmt.Printf("  %s: left out\n", c.name)
			continue
		}
		sorted := func(of func(sample) time.Duration) (all []time.Duration) {
			for _, s := range samples[n] {
				all = append(all, of(s))
			}
			slices.Sort(all)
			return all
		}
		took, own := sorted(func(s sample) time.Duration { return s.Took }), sorted(func(s sample) time.Duration { return s.Took - s.Moto })
		median := sample{Took: took[rounds/2], Moto: took[rounds/2] - own[rounds/2]}
		for _, s := range samples[n] {
			median.MiB, median.Calls = max(median.MiB, s.MiB), max(median.Calls, s.Calls)
		}
		if n == 0 {
			limit = median
		}
		fmt.Printf("  %-40s %10s %22s %8.2f %10s %13.2f %5d %4d\n", c.name, short(median.Took), short(took[0])+" to "+short(took[rounds-1]),
			float64(median.Took)/float64(limit.Took), short(median.Moto), float64(median.Took-median.Moto)/float64(limit.Took-limit.Moto), median.MiB, median.Calls)
	}
}

func short(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// timed also counts the calls to EC2.
func (b *bench) timed(do func() (mib int)) sample {
	before, began := len(b.aws.Calls()), time.Now()
	s := sample{MiB: do(), Took: time.Since(began)}
	for _, call := range b.aws.Calls()[before:] {
		if _, action, _ := call.Action(); strings.HasPrefix(action, "ec2:") {
			s.Calls, s.Moto = s.Calls+1, s.Moto+call.Took
		}
	}
	return s
}

func (b *bench) start(env []string, binary string, args ...string) *lab.Process {
	return testpki.Must(b.Start(b.Command(b.ctx, slices.Concat(b.aws.Env(), env), binary, args...)))
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMiB is a live process's. The kernel's figure at exit would include that of the parent, from before the exec.
func peakMiB(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if m := peakLine.FindSubmatch(status); m != nil {
		return testpki.Must(strconv.Atoi(string(m[1]))) >> 10
	}
	return 0
}

// nodevouch runs the command to its end, and returns its peak memory and its output.
func (b *bench) nodevouch(args ...string) (mib int, output string) {
	p := b.start(nil, b.Built("nodevouch"), args...)
	ended := make(chan int)
	go func() { ended <- p.Wait() }()
	for {
		select {
		case status := <-ended:
			if status != 0 {
				check(errors.New(p.Log()))
			}
			return mib, p.Log()
		case <-time.After(5 * time.Millisecond):
			mib = max(mib, peakMiB(p.Cmd.Process.Pid))
		}
	}
}

func (b *bench) identity(name string) string {
	return testpki.Must(b.Write(name, testpki.Must(b.Mint(b.ctx, name))))
}
