package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// advice is an error that knows its fix.
type advice struct {
	cause error
	fix   string
}

func (a *advice) Error() string { return a.cause.Error() }

func advise(cause error, fix string, args ...any) error {
	return &advice{cause, fmt.Sprintf(fix, args...)}
}

func problemOf(at Position, key string, err error) Problem {
	problem := Problem{At: at, Key: Printable(key), Cause: Printable(err.Error())}
	if advised, ok := errors.AsType[*advice](err); ok {
		problem.Fix = Printable(advised.fix)
	}
	return problem
}

// Sorted gives each problem once, by file and line.
func (ps Problems) Sorted() Problems {
	sorted := distinct(slices.Clone(ps))
	slices.SortStableFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.At.File, b.At.File), cmp.Compare(a.At.Line, b.At.Line))
	})
	return sorted
}
