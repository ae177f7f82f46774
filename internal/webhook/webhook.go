// Package webhook is the HTTP door: it checks a token, bounds a body, and hands
// on a launch or a host's report.
package webhook

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/event"
)

// Door guards handlers.
type Door struct {
	// Token returns the token in force. While that is empty, the door is closed.
	Token func(context.Context) (string, error)
	Log   *slog.Logger
}

// Answer is a status with one line for the caller.
type Answer struct {
	Status  int
	Message string
}

// Guard passes a POST's body to accept, if it has the token and is within limit.
func (d Door) Guard(limit int64, accept func(ctx context.Context, body []byte) Answer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := d.admit(r, limit, accept)
		switch answer.Status {
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
		case http.StatusMethodNotAllowed:
			w.Header().Set("Allow", http.MethodPost)
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.WriteHeader(answer.Status)
		fmt.Fprintln(w, answer.Message)
	})
}

func (d Door) admit(r *http.Request, limit int64, accept func(context.Context, []byte) Answer) Answer {
	if r.Method != http.MethodPost {
		return Answer{http.StatusMethodNotAllowed, "use POST"}
	}
	want, err := d.Token(r.Context())
	switch {
	case err != nil:
		return d.Unavailable("the token cannot be read", err)
	case want == "":
		return Answer{http.StatusForbidden, "closed, as no --webhook-token is set"}
	case !carries(r, want):
		return Answer{http.StatusUnauthorized, "the token is missing or wrong"}
	}
	body, err := text.ReadAll(r.Body, limit)
	switch {
	case errors.Is(err, text.ErrTooLarge):
		return Answer{http.StatusRequestEntityTooLarge, "the body is " + err.Error()}
	case err != nil:
		return Answer{http.StatusBadRequest, "the body cannot be read"}
	}
	return accept(r.Context(), body)
}

// Unavailable logs a failure of our own, and tells the caller no more than what failed.
func (d Door) Unavailable(what string, err error) Answer {
	d.Log.Error(what, "error", err)
	return Answer{http.StatusServiceUnavailable, what}
}

// carries compares digests, so that the time taken tells nothing of the token, not even its length.
func carries(r *http.Request, want string) bool {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	wanted, matches := sha256.Sum256([]byte(want)), 0
	// Aodh can set no header, so the query has to do.
	for _, given := range []string{strings.TrimSpace(bearer), r.URL.Query().Get("token")} {
		sum := sha256.Sum256([]byte(given))
		matches |= subtle.ConstantTimeCompare(sum[:], wanted[:])
	}
	return matches == 1
}

// Events returns the handler that passes each launch to queue.
func (d Door) Events(queue func(context.Context, event.Launch) error) http.Handler {
	return d.Guard(event.MaxBytes, func(ctx context.Context, body []byte) Answer {
		switch e := event.Parse(body).(type) {
		case event.Launch:
			if err := queue(ctx, e); err != nil {
				return d.Unavailable("the launch cannot be queued", err)
			}
			d.Log.Info("launch", "instance", e.InstanceID)
			return Answer{http.StatusAccepted, "queued"}
		case event.Ignored:
			if e.Malformed {
				return Answer{http.StatusBadRequest, e.Why}
			}
			return Answer{http.StatusAccepted, "ignored: " + e.Why}
		}
		return Answer{http.StatusAccepted, "ignored: only launches are taken here"}
	})
}
