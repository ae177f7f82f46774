package app

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/nodevouch/nodevouch/internal/fault"
	"github.com/nodevouch/nodevouch/internal/lazy"
	"github.com/nodevouch/nodevouch/internal/webhook"
	"github.com/nodevouch/nodevouch/pkg/event"
)

// tokenLife lets a rotated token take effect, while strangers at the door cause no reads of the secret.
const tokenLife = time.Minute

type cachedToken struct {
	value   string
	expires time.Time
}

// EventDoor returns the guard of HTTP events.
func (a *App) EventDoor() webhook.Door { return a.door(a.Settings.WebhookToken, &a.eventToken) }

// ReportDoor returns the guard of the hosts' reports.
func (a *App) ReportDoor() webhook.Door { return a.door(a.reportTokenSetting(), &a.reportToken) }

func (a *App) reportTokenSetting() string {
	return cmp.Or(a.Settings.ReportToken, a.Settings.WebhookToken)
}

func (a *App) door(setting string, cache *lazy.Value[cachedToken]) webhook.Door {
	load := func(ctx context.Context) (*cachedToken, error) {
		value, err := a.Reveal(ctx, setting)
		// Round drops the monotonic reading, which may stand still while a function is frozen.
		return &cachedToken{value, time.Now().Round(0).Add(tokenLife)}, err
	}
	return webhook.Door{Log: a.Log, Token: func(ctx context.Context) (value string, err error) {
		err = cache.Use(ctx, load, func(token *cachedToken) (expired bool, _ error) {
			value = token.value
			return time.Now().After(token.expires), nil
		})
		return value, err
	}}
}

// HandleWebhook takes a Function URL's request, and queues the launch in it. It never touches the cluster.
func (a *App) HandleWebhook(ctx context.Context, payload []byte) (Outcome, error) {
	var request events.LambdaFunctionURLRequest
	if err := json.Unmarshal(payload, &request); err != nil {
		return Outcome{}, fmt.Errorf("the payload is not a Function URL's request: %w", err)
	}
	ctx, cancel := keepBack(ctx, time.Second) // or Lambda would end a call that hangs, and no log would say why
	defer cancel()
	response := webhook.FunctionURL(ctx, a.EventDoor().Events(a.enqueue), &request)
	outcome := Outcome{Answer: answer(response), Attention: response.StatusCode != http.StatusAccepted}
	if response.StatusCode >= http.StatusInternalServerError {
		outcome.Failure = fmt.Errorf("the webhook answered %d", response.StatusCode)
	}
	return outcome, nil
}

func (a *App) enqueue(ctx context.Context, launch event.Launch) error {
	if a.Settings.QueueURL == "" {
		return fault.Setupf("there is no queue; set --queue-url")
	}
	cfg, err := a.awsRegion(ctx)
	if err != nil {
		return err
	}
	return webhook.Enqueue(ctx, cfg, a.Settings.QueueURL, launch)
}
