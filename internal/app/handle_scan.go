package app

import (
	"context"
	"errors"
	"time"

	"github.com/nodevouch/nodevouch/internal/doctor"
	"github.com/nodevouch/nodevouch/internal/report"
	"github.com/nodevouch/nodevouch/pkg/event"
	"github.com/nodevouch/nodevouch/pkg/expiry"
)

// HandleScan takes the nightly tick, and the one for doctor.
func (a *App) HandleScan(ctx context.Context, payload []byte) (Outcome, error) {
	e := event.Parse(payload)
	if other, ok := e.(event.Ignored); ok {
		return a.ignore(other), nil
	}
	switch tick, ok := e.(event.Tick); {
	case !ok || tick.Job == event.Sweep:
		return Outcome{}, errors.New("the scan function does not approve; send that event to the approve function")
	case tick.Job == event.Doctor:
		exam := doctor.Exam{Checkup: report.NewCheckup()}
		a.examineScanner(ctx, exam)
		return a.checkupOutcome(ctx, exam), nil
	}

	if err := a.CanNotify(ctx); err != nil {
		a.Log.Warn("findings reach only the log and the metrics", "why", err)
	}
	s, err := a.Nightly(ctx)
	if s == nil {
		return Outcome{}, err
	}
	summary := report.Summarize(s.Report)
	return Outcome{
		Answer: answer(struct {
			Version   int            `json:"version"`
			ScannedAt time.Time      `json:"scanned_at"`
			Partial   bool           `json:"partial"`
			Summary   report.Summary `json:"summary"`
		}{1, s.ScannedAt, s.Partial(), summary}),
		Attention: s.Worst() != expiry.OK || summary.Problems > 0,
		Metrics: map[string]int{"Scans": 1, "Certificates": summary.Total, "Warning": summary.Warning,
			"Critical": summary.Critical, "Expired": summary.Expired, "Problems": summary.Problems},
	}, err
}
