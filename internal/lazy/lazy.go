// Package lazy holds a value that is made on first use, and again once it is stale.
// Unlike sync.OnceValues it forgets errors, since a warm function outlives an outage.
package lazy

import (
	"context"
	"sync"
)

// Value is ready for use as it is.
type Value[T any] struct {
	mu    sync.Mutex
	value *T
}

// Get returns the value, and calls load if there is none.
func (v *Value[T]) Get(ctx context.Context, load func(context.Context) (*T, error)) (*T, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.value == nil {
		value, err := load(ctx)
		if err != nil {
			return nil, err
		}
		v.value = value
	}
	return v.value, nil
}

// Use calls use with the value. If that finds it stale, as a rejected credential
// is, the value is dropped, and use is called once more with a fresh one.
func (v *Value[T]) Use(ctx context.Context, load func(context.Context) (*T, error), use func(*T) (stale bool, err error)) error {
	for retried := false; ; retried = true {
		value, err := v.Get(ctx, load)
		if err != nil {
			return err
		}
		stale, err := use(value)
		if stale {
			v.drop(value)
		}
		if !stale || retried {
			return err
		}
	}
}

// drop leaves a successor that another caller has loaded already.
func (v *Value[T]) drop(stale *T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.value == stale {
		v.value = nil
	}
}
