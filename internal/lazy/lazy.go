// Package lazy holds a value that is made on first use, and again after it is dropped.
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

// Drop forgets stale. If another caller has replaced it already, its successor stays.
func (v *Value[T]) Drop(stale *T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.value == stale {
		v.value = nil
	}
}
