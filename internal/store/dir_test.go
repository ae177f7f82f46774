package store

import (
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRacingSwapsLoseNoUpdateAndShowNoHalfWrite(t *testing.T) {
	dir := Dir(t.TempDir() + "/new")
	increment := func() error {
		object, err := dir.Get(t.Context(), "state/count")
		n := 0
		if err == nil && object.Version != "" {
			n, err = strconv.Atoi(string(object.Data))
		}
		return errors.Join(err, dir.Swap(t.Context(), "state/count", []byte(strconv.Itoa(n+1)), object.Version))
	}
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() {
			err := increment()
			for errors.Is(err, ErrConflict) {
				err = increment()
			}
			assert.NoError(t, err)
		})
	}
	writers.Wait()

	object, err := dir.Get(t.Context(), "state/count")
	require.NoError(t, err)
	assert.Equal(t, "20", string(object.Data))
	names, err := dir.List(t.Context(), "state")
	require.NoError(t, err)
	assert.Equal(t, []string{"count"}, names)
}
