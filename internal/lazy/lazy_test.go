package lazy

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestErrorsAreForgottenAndADropReloadsOnce(t *testing.T) {
	var v Value[int]
	loads := 0
	load := func(context.Context) (*int, error) {
		if loads++; loads == 1 {
			return nil, errors.New("down")
		}
		return new(loads), nil
	}
	_, err := v.Get(t.Context(), load)
	assert.EqualError(t, err, "down")
	stale, _ := v.Get(t.Context(), load)

	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() {
			v.Drop(stale)
			fresh, _ := v.Get(t.Context(), load)
			assert.Equal(t, 3, *fresh)
		})
	}
	callers.Wait()
}
