// Package scan collects certificates from files, hosts, clusters and endpoints.
// Each source yields located bytes, and one decoder reads them. What cannot be
// read becomes a problem, and the scan goes on.
package scan

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nodevouch/nodevouch/pkg/certs"
	"github.com/nodevouch/nodevouch/pkg/expiry"
)

// Plan says what to scan.
type Plan struct {
	Paths []string
	// Host adds the places where the known distributions keep certificates.
	Host bool
	// Root is where the host's disk is mounted. Paths and links resolve inside it.
	Root string
	// OriginDir is OpenShift 3's folder of configuration.
	OriginDir string

	Cluster bool
	// Namespaces restricts Cluster to them, and to what needs no cluster-wide right.
	Namespaces []string
	Kubelets   bool
	Endpoints  []string

	Passwords []string
	// OnProgress, if set, is told each new count of certificates.
	OnProgress func(certificates int)
}

// Run scans until it is done or ctx ends, which marks the inventory as partial.
// The error says that the cluster could not be asked at all; the inventory has
// that as a problem too, beside all else that was read.
func Run(ctx context.Context, plan Plan, cluster Cluster) (*expiry.Inventory, error) {
	s := &scanner{Plan: plan, inventory: &expiry.Inventory{}}
	var sources sync.WaitGroup
	clusterErr := make(chan error, 1)
	sources.Go(func() { s.scanDisk(ctx) })
	sources.Go(func() { s.scanEndpoints(ctx) })
	if plan.Cluster || plan.Kubelets {
		sources.Go(func() { clusterErr <- s.scanCluster(ctx, cluster) })
	}
	done := make(chan struct{})
	go func() { sources.Wait(); close(done) }()

	// A read from a dead network disk cannot be interrupted, so do not wait for it.
	select {
	case <-done:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	inventory := s.inventory
	s.inventory = nil
	if ctx.Err() != nil {
		inventory.Problems = append(inventory.Problems, expiry.Problem{Location: expiry.Location{Source: expiry.WholeScan}, Reason: expiry.Partial,
			Message: "the scan was cut short, so this result is partial; give it more time, or fewer sources"})
	}
	select {
	case err := <-clusterErr:
		return inventory, err
	default:
		return inventory, nil
	}
}

type scanner struct {
	Plan

	mu        sync.Mutex
	inventory *expiry.Inventory // nil once Run has returned it
}

// record adds what the decoder found at a place.
func (s *scanner) record(at expiry.Location, found certs.Found, tell evidence) {
	for _, p := range found.Problems {
		s.problem(at, p.Reason, "%s", p.Message)
	}
	for n, c := range found.Certificates {
		sighting := tell(found.Certificates, n)
		sighting.Location = at
		if n == 0 && sighting.Standing == "" && presents(at, found) {
			sighting.Standing = expiry.Presented
		}
		s.add(c, sighting)
	}
}

func (s *scanner) add(c certs.Certificate, sighting expiry.Sighting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inventory != nil {
		s.inventory.Add(c, sighting)
		if s.OnProgress != nil {
			s.OnProgress(len(s.inventory.Entries))
		}
	}
}

func (s *scanner) problem(at expiry.Location, reason expiry.Reason, format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inventory != nil {
		s.inventory.Problems = append(s.inventory.Problems, expiry.Problem{Location: at, Reason: reason, Message: fmt.Sprintf(format, args...)})
	}
}

// empty reports whether the decoder has nothing to report.
func empty(found certs.Found) bool { return len(found.Certificates)+len(found.Problems) == 0 }

// expect decodes a value whose only purpose is to hold a certificate.
func (s *scanner) expect(at expiry.Location, data []byte, tell evidence) certs.Found {
	found := certs.Decode(data, s.Passwords)
	s.record(at, found, tell)
	if empty(found) {
		s.problem(at, expiry.NoCertificate, "it should hold a certificate, and has none")
	}
	return found
}

// besides returns what the whole of a kubeconfig holds beyond its users and clusters: another document, or an OIDC provider's CA.
func besides(whole certs.Found, parts []certs.Found) certs.Found {
	known := map[string]bool{}
	for _, part := range parts {
		for _, c := range part.Certificates {
			known[c.SHA256] = true
		}
		if len(part.Problems) > 0 {
			whole.Problems = nil // the same again, most likely
		}
	}
	whole.Certificates = slices.DeleteFunc(whole.Certificates, func(c certs.Certificate) bool { return known[c.SHA256] })
	return whole
}
