// Package fault tells the errors that a person must mend from those that pass.
package fault

import (
	"errors"
	"fmt"
)

type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

// Setupf formats an error that no retry can cure, such as a missing right.
// Its text should end with the remedy.
func Setupf(format string, args ...any) error { return setupError{fmt.Errorf(format, args...)} }

// IsSetup reports whether err comes from Setupf.
func IsSetup(err error) bool { return errors.As(err, new(setupError)) }

// ErrListAgain marks the end of a watch whose history the API server has dropped. That is routine, and no failure.
var ErrListAgain = errors.New("the watch has to start anew")
