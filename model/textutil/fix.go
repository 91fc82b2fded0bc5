package textutil

import "errors"

// FixError is a fault in text that a user wrote, with advice on how to fix it.
// Its message has both; a caller that shows them apart uses CauseAndFix.
type FixError struct {
	Cause string
	Fix   string
}

func (e *FixError) Error() string { return e.Cause + "; " + e.Fix }

// WithFix returns a *FixError.
func WithFix(cause, fix string) error { return &FixError{Cause: cause, Fix: fix} }

// CauseAndFix returns the two parts of a *FixError. Any other error is all cause.
func CauseAndFix(err error) (cause, fix string) {
	if fixable, ok := errors.AsType[*FixError](err); ok {
		return fixable.Cause, fixable.Fix
	}
	return err.Error(), ""
}
