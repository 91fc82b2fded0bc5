package model

import (
	"fmt"
	"strings"
)

// Kind is the type of a Value as it was written.
type Kind int

const (
	KindText Kind = iota
	KindNumber
	KindBool
	KindList
	KindTable
)

// Value is something a user wrote, in a file, a flag or the form, before the field table reads it.
type Value struct {
	Kind    Kind
	Text    string  // scalars: the text, the digits, or "true" or "false"
	Items   []Value // KindList
	Members []Member
	At      Position
}

// Member is one key of a table, in the order written.
type Member struct {
	Key   string
	Value Value
}

// Position is where something was written. For a flag or the form, File names it and Line is 0.
type Position struct {
	File string
	Line int
	Dir  string // what relative paths start from
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Problem is one fault in the user's input.
type Problem struct {
	At    Position
	Key   string // such as extra_disks[1].interface
	Cause string
	Fix   string

	Kind        ProblemKind
	HostPattern string // for NoHostMatches
}

// ProblemKind tells apart the problems that a caller can do something about. Most problems have none.
type ProblemKind int

const (
	NoHostMatches ProblemKind = iota + 1 // a host name, glob or group matches nothing in the config
	NoLogin                              // the VM has neither an SSH key nor a password
	FileNotRead                          // the reader given to Draft returned ErrFileNotRead
	UnknownKey                           // no table of that kind has such a key
	BadScalar                            // a text, number or name is not one that its key takes
	TooManyVMs                           // the fleet is past MaxVMs
)

func (p Problem) Error() string {
	var text strings.Builder
	for _, place := range []string{p.At.String(), p.Key} {
		if place != "" {
			text.WriteString(place + ": ")
		}
	}
	text.WriteString(p.Cause)
	if p.Fix != "" {
		text.WriteString("; " + p.Fix)
	}
	return text.String()
}

// Problems is every fault found, as one error.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// Err is nil when there is no problem.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}
