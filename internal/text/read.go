package text

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// ErrTooLarge marks input past its limit.
var ErrTooLarge = errors.New("larger than the limit")

// ReadAll reads r to its end, but no further than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, TooLarge(limit)
	}
	return data, err
}

// TooLarge returns ErrTooLarge with the limit in its message.
func TooLarge(limit int64) error {
	if limit%(1<<20) == 0 {
		return fmt.Errorf("%w of %d MiB", ErrTooLarge, limit>>20)
	}
	return fmt.Errorf("%w of %d KiB", ErrTooLarge, limit>>10)
}

// ReadFile reads a text file of at most limit bytes, and returns it as UTF-8.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := ReadAll(f, limit)
	if errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("%s is %w", path, err)
	}
	return Decode(data), err
}
