package fault

import (
	"context"
	"errors"
	"net"
	"net/url"
)

// Cause strips a network error of the layers that clients wrap it in. Those
// repeat the URL, which is noise at best and may hold a token.
func Cause(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return timeoutError{}
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		return u.Err
	}
	return err
}

type timeoutError struct{}

func (timeoutError) Error() string { return "no answer in time" }
func (timeoutError) Unwrap() error { return context.DeadlineExceeded }
