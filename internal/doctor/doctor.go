// Package doctor checks a deployment without changing anything, and says what would mend it.
package doctor

import (
	"context"
	"time"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/report"
	"github.com/nodevouch/nodevouch/internal/scan"
	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/expiry"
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
	if len(findings) == 0 && err == nil {
		e.Add("credential", report.Pass, "it states no expiry")
	}
	for _, f := range findings {
		words := "its " + f.Locations[0].Detail + " " + expiry.When(f.NotAfter, now) + ", at " + text.Time(f.NotAfter)
		switch f.Status {
		case expiry.OK:
			e.Add("credential", report.Pass, "%s", words)
		case expiry.Warning:
			e.Add("credential", report.Warn, "%s; %s", words, f.Renew)
		default:
			e.Add("credential", report.Fail, "%s; %s", words, f.Renew)
		}
	}
	return err == nil
}
