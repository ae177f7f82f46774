// Package doctor checks a deployment without changing anything, and says what would mend it.
package doctor

import (
	"context"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/cluster"
	"github.com/nodevouch/nodevouch/pkg/expiry"
	"github.com/nodevouch/nodevouch/pkg/report"
	"github.com/nodevouch/nodevouch/pkg/scan"
)

// Exam is a checkup under way, of one connection to a cluster.
type Exam struct {
	*report.Checkup
	Cluster *cluster.Client
}

// Blocked records that something could not be asked.
func (e Exam) Blocked(name string, err error) {
	e.Checkup.Blocked = true
	e.Add(name, report.Fail, "%v", err)
}

// Reach checks the way to the API server and the life of the credential, and reports whether more can be asked.
func (e Exam) Reach(ctx context.Context, rules expiry.Rules) bool {
	server, err := e.Cluster.Server(ctx)
	if err != nil {
		e.Blocked("cluster", err)
		return false
	}
	if _, err = e.Cluster.ServerChain(ctx); err != nil {
		e.Blocked("cluster", err)
	} else {
		e.Add("cluster", report.Pass, "the API server at %s answers", server.Host)
	}

	now := time.Now()
	findings := expiry.Judge(scan.Credential(ctx, e.Cluster), rules, now).Findings
	own := func(f expiry.Finding) bool { return f.Locations[0].Detail != "CA" }
	if !slices.ContainsFunc(findings, own) {
		e.Add("credential", report.Pass, "it states no expiry")
	}
	for _, f := range findings {
		words := "its " + f.Locations[0].Detail + " " + expiry.When(f.NotAfter, now) + ", at " + text.Time(f.NotAfter)
		switch {
		case f.Status == expiry.Warning:
			e.Add("credential", report.Warn, "%s; see docs/operating.md to rotate it", words)
		case f.Status != expiry.OK:
			e.Add("credential", report.Fail, "%s; see docs/operating.md to rotate it", words)
		case own(f):
			e.Add("credential", report.Pass, "%s", words)
		}
	}
	return err == nil
}
