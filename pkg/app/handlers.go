package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/nodevouch/nodevouch/pkg/approve"
	"github.com/nodevouch/nodevouch/pkg/doctor"
	"github.com/nodevouch/nodevouch/pkg/event"
	"github.com/nodevouch/nodevouch/pkg/expiry"
	"github.com/nodevouch/nodevouch/pkg/report"
)

const (
	// A function pays for waiting, and the sweep will catch up, so a run that fails gives up soon.
	functionPatience = 20 * time.Second
	// leeway lets a run finish its last pass and answer before Lambda ends it.
	leeway = 15 * time.Second
	// Lambda fails a function whose answer is over 6 MB.
	maxAnswerDecisions = 2000
)

// Handler is a function's entry point.
type Handler func(a *App, ctx context.Context, payload []byte) (Outcome, error)

// Outcome is what a handler did. It may stand beside an error.
type Outcome struct {
	// Answer is the function's JSON response.
	Answer json.RawMessage
	// Attention says that a person has something to do. Failure is an error that Answer reports itself.
	Attention bool
	Failure   error
	Metrics   map[string]int
}

// answer marshals one of our own types, which cannot fail.
func answer[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

func (a *App) ignore(e event.Ignored) Outcome {
	if e.Malformed {
		a.Log.Warn("ignored a malformed event", "why", e.Why)
	} else {
		a.Log.Info("ignored", "why", e.Why)
	}
	return ignored(e)
}

func ignored(e event.Ignored) Outcome {
	outcome := Outcome{Answer: answer(struct {
		Ignored string `json:"ignored"`
	}{e.Why})}
	if e.Malformed {
		outcome.Failure = errors.New(e.Why) // no retry would mend it, so Lambda is not told
	}
	return outcome
}

// HandleApprove takes launches, bare or in an SQS batch, and the ticks for the sweep and for doctor.
func (a *App) HandleApprove(ctx context.Context, payload []byte) (Outcome, error) {
	messages, fromSQS := event.ParseBatch(payload)
	if fromSQS {
		return a.handleBatch(ctx, messages), nil
	}
	switch e := messages[0].Event.(type) {
	case event.Launch:
		if launch, ok := a.Follow(e, time.Now()); ok {
			return approvalOutcome(a.follow(ctx, []approve.Launch{launch}))
		}
		return ignored(otherCloud), nil
	case event.Ignored:
		return a.ignore(e), nil
	case event.Tick:
		switch e.Job {
		case event.Doctor:
			exam := doctor.Exam{Checkup: report.NewCheckup(), Cluster: a.approving}
			a.examineApprover(ctx, exam, nil)
			return a.checkupOutcome(ctx, exam), nil
		case event.Sweep, event.OwnJob:
			outcome, err := approvalOutcome(a.Sweep(ctx, cmp.Or(e.Time, time.Now())))
			outcome.Metrics["Sweeps"] = 1
			return outcome, err
		}
	}
	return Outcome{}, errors.New("the approve function does not scan; send that tick to the scan function")
}

func (a *App) follow(ctx context.Context, launches []approve.Launch) (*report.Approval, error) {
	if deadline, ok := ctx.Deadline(); ok {
		spare := min(leeway, time.Until(deadline)/4)
		for i := range launches {
			if last := deadline.Add(-spare); launches[i].Until.After(last) {
				launches[i].Until = last
			}
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-spare/4))
		defer cancel()
	}
	return a.Approve(ctx, approve.Job{Launches: launches, Patience: functionPatience})
}

// handleBatch fails only the messages whose launches an error kept from an end.
// One that merely took too long is left to the sweep.
func (a *App) handleBatch(ctx context.Context, messages []event.Message) Outcome {
	var launches []approve.Launch
	carriers := map[string][]string{} // message IDs, by instance
	for _, m := range messages {
		switch e := m.Event.(type) {
		case event.Launch:
			if launch, ok := a.Follow(e, time.Now()); ok {
				launches, carriers[launch.ID] = append(launches, launch), append(carriers[launch.ID], m.ID)
			}
		case event.Ignored:
			a.ignore(e)
		default:
			a.ignore(event.Ignored{Why: "the queue takes only launches"})
		}
	}
	// Of an instance's events, the latest says how long to watch.
	slices.SortFunc(launches, func(a, b approve.Launch) int { return cmp.Or(cmp.Compare(a.ID, b.ID), b.Until.Compare(a.Until)) })
	launches = slices.CompactFunc(launches, func(a, b approve.Launch) bool { return a.ID == b.ID })

	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	if len(launches) == 0 {
		return Outcome{Answer: answer(response)}
	}
	approval, err := a.follow(ctx, launches)
	outcome, _ := approvalOutcome(approval, nil)
	for i, launch := range launches {
		if err != nil && (approval == nil || !approval.Machines[i].Ended) {
			for _, id := range carriers[launch.ID] {
				response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: id})
			}
		}
	}
	outcome.Answer, outcome.Failure = answer(response), err
	outcome.Metrics["FailedLaunches"] = len(response.BatchItemFailures)
	return outcome
}

func approvalOutcome(approval *report.Approval, err error) (Outcome, error) {
	if approval == nil {
		return Outcome{Metrics: map[string]int{}}, err
	}
	approved, pending := approval.Count()
	if approval.DryRun {
		approved = 0
	}
	outcome := Outcome{Attention: approval.NeedsAttention(), Metrics: map[string]int{"Approved": approved, "Pending": pending}}
	approval.Decisions = approval.Decisions[:min(len(approval.Decisions), maxAnswerDecisions)]
	outcome.Answer = answer(approval)
	return outcome, err
}

func (a *App) checkupOutcome(ctx context.Context, exam doctor.Exam) Outcome {
	a.examineDelivery(ctx, exam, false)
	outcome := Outcome{Answer: answer(exam.Checkup), Attention: exam.Failed()}
	if exam.Checkup.Blocked {
		outcome.Failure = errors.New("a check could not be made")
	}
	return outcome
}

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
