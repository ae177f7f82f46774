package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nodevouch/nodevouch/internal/store"
	"github.com/nodevouch/nodevouch/pkg/digest"
)

const (
	stateFormat  = 1
	maxConflicts = 8
)

// state is the stored document, and how it was found.
type state struct {
	Format   int                      `json:"version"`
	Channels map[string]digest.Memory `json:"channels"`

	store   store.Store
	key     string
	version string
	// A damaged state is writable but remembers nothing. A newer or unreachable one is neither.
	remembers, writable bool
}

// open returns a state that can be used even beside an error.
func (n *Notifier) open(ctx context.Context, key string) (*state, error) {
	s := &state{store: n.Store, key: key}
	if n.Store == nil {
		return s, nil
	}
	err := s.read(ctx)
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNewer) {
		n.Log.Warn("the state cannot be used, so messages may repeat", "state", n.Store.Address(key), "error", err)
		return s, nil
	}
	if err != nil {
		return s, fmt.Errorf("the state cannot be read, so messages may repeat: %w", err)
	}
	return s, nil
}

func (s *state) read(ctx context.Context) error {
	*s = state{store: s.store, key: s.key}
	object, err := s.store.Get(ctx, s.key)
	if err != nil {
		return err
	}
	s.version = object.Version
	if s.version != "" {
		err = store.Decode(object.Data, stateFormat, s)
	}
	if err != nil {
		s.Channels = nil
	}
	s.remembers, s.writable = err == nil, !errors.Is(err, store.ErrNewer)
	return err
}

// save makes the changes, to the other run's state if one has written since.
func (s *state) save(ctx context.Context, changes map[string]digest.Change) error {
	for attempt := 1; ; attempt++ {
		s.Format = stateFormat
		if s.Channels == nil {
			s.Channels = map[string]digest.Memory{}
		}
		for channel, change := range changes {
			s.Channels[channel] = change.Apply(s.Channels[channel])
		}
		data, err := json.Marshal(s)
		if err == nil {
			err = s.store.Swap(ctx, s.key, data, s.version)
		}
		if errors.Is(err, store.ErrConflict) && attempt < maxConflicts {
			if err = s.read(ctx); s.writable {
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("the state cannot be saved, so messages may repeat: %w", err)
		}
		return nil
	}
}
