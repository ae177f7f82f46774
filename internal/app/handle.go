package app

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nodevouch/nodevouch/pkg/event"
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
