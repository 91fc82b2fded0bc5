package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// errorWithFix is an error with advice on how to fix it, which becomes Problem.Fix.
type errorWithFix struct {
	cause error
	fix   string
}

func (a *errorWithFix) Error() string { return a.cause.Error() }
func (a *errorWithFix) Unwrap() error { return a.cause }

func withFix(cause error, fix string, args ...any) error {
	return &errorWithFix{cause, fmt.Sprintf(fix, args...)}
}

// badScalarError is about one text, number or name, whatever else is written.
type badScalarError struct{ error }

func (e badScalarError) Unwrap() error { return e.error }

func newProblem(at Position, key string, err error) Problem {
	problem := Problem{At: at, Key: textutil.Printable(key), Cause: textutil.Printable(err.Error())}
	if fixable, ok := errors.AsType[*errorWithFix](err); ok {
		problem.Fix = textutil.Printable(fixable.fix)
	}
	if _, ok := errors.AsType[badScalarError](err); ok {
		problem.Kind = BadScalar
	}
	if unmatched, ok := errors.AsType[noHostError](err); ok {
		problem.Kind = NoHostMatches
		problem.HostPattern = unmatched.pattern
	}
	if errors.Is(err, errNoLogin) {
		problem.Kind = NoLogin
	}
	if errors.Is(err, ErrFileNotRead) {
		problem.Kind = FileNotRead
	}
	if errors.Is(err, errUnknownKey) {
		problem.Kind = UnknownKey
	}
	if errors.Is(err, errTooManyVMs) {
		problem.Kind = TooManyVMs
	}
	return problem
}

// maxProblems is more than anyone reads, and keeps a file that is wrong throughout from flooding the terminal.
const maxProblems = 1000

var moreProblems = Problem{
	Cause: "there are more problems than the limit of 1,000 that are shown", Fix: "put these right first",
}

// Overflows reports whether there are more than will be shown, so that a reader can stop looking.
func (ps Problems) Overflows() bool { return len(ps) > maxProblems }

// Sorted gives each problem once, by file and line. Past the limit, a last one says that there are more.
func (ps Problems) Sorted() Problems {
	sorted := Problems(sliceutil.Distinct(ps))
	sorted = slices.DeleteFunc(sorted, func(p Problem) bool { return p == moreProblems })
	slices.SortStableFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.At.File, b.At.File), cmp.Compare(a.At.Line, b.At.Line))
	})
	if sorted.Overflows() || slices.Contains(ps, moreProblems) {
		return append(sorted[:min(len(sorted), maxProblems)], moreProblems)
	}
	return sorted
}
