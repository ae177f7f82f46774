package store

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nodevouch/nodevouch/internal/text"
)

// The two ways in which a stored document can be of no use.
var (
	ErrDamaged = errors.New("damaged")
	ErrNewer   = errors.New("written by a newer nodevouch")
)

// Decode reads a JSON document whose "version" is at most known. The version is
// read first and alone, since a newer format may have changed all the rest.
func Decode[T any](data []byte, known int, into *T) error {
	data = text.Decode(data)
	var head struct {
		Version int `json:"version"`
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return fmt.Errorf("%w: it is not a JSON object with a version", ErrDamaged)
	case head.Version < 1:
		return fmt.Errorf("%w: it has no version", ErrDamaged)
	case head.Version > known:
		return fmt.Errorf("%w, in format %d", ErrNewer, head.Version)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%w: %s", ErrDamaged, text.Line(text.Cut(err.Error(), 200)))
	}
	return nil
}
