package proxmox

import (
	"errors"
	"fmt"
	"net/http"
)

// ErrorKind says what went wrong, and with that what may safely be done next.
type ErrorKind int

const (
	// Unreachable is a read that got no usable answer, or a write that certainly was not sent.
	Unreachable ErrorKind = iota + 1
	// Lost is a write that may have acted. Look before sending it again.
	Lost
	// Untrusted means that the certificate was not accepted, and nothing was sent.
	Untrusted
	// NeedSecret means that the token secret or password must be asked for.
	NeedSecret
	// NeedCode means that the login waits for Client.GiveCode.
	NeedCode
	// Unauthorized means that the host refused the login.
	Unauthorized
	// Forbidden is a missing privilege.
	Forbidden
	// NodeDown means that the host is up but got nothing from the node in question. A write did not act.
	NodeDown
	// Refused is any other refusal, in Proxmox's own words.
	Refused
	// ReadOnly is a write to a host that the config marks read-only. It was not sent.
	ReadOnly
	// TaskFailed is a task that ended in an error.
	TaskFailed
	// TaskTimeout is a task whose end was not seen in time. It may still be running.
	TaskTimeout
	// Declined is something that pvefleet itself will not do. The text is ours, not Proxmox's.
	Declined
)

// Error is a failed call or task. It never holds a secret.
type Error struct {
	Kind    ErrorKind
	Status  int    // of the HTTP reply, if there was one
	Message string // the cause alone
	URL     string // what was tried
	Fix     string
	Log     []string // the end of a failed task's log

	cause        error // the context's error, if that ended the call
	recoveryOnly bool  // of NeedCode: the user has no TOTP
	transient    bool  // trying again at once may help
}

// Error gives the cause and the URL, and leaves Fix out.
func (e *Error) Error() string {
	if e.URL == "" {
		return e.Message
	}
	return e.Message + " (" + e.URL + ")"
}

// Unwrap gives the context's error when that is what ended the call.
func (e *Error) Unwrap() error { return e.cause }

func asError(err error) Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return *e
	}
	return Error{}
}

// KindOf is 0 for nil and for errors that are not an *Error.
func KindOf(err error) ErrorKind { return asError(err).Kind }

// FixOf is what the user can do about err, or "".
func FixOf(err error) string { return asError(err).Fix }

// Explain gives an error and its fix on one line.
func Explain(err error) string {
	if fix := FixOf(err); fix != "" {
		return err.Error() + "; " + fix
	}
	return err.Error()
}

// Decline makes the error for something that pvefleet itself will not do.
func Decline(fix, format string, args ...any) error {
	return &Error{Kind: Declined, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// MayHaveActed reports whether the host may have carried out a write in spite of its error.
func MayHaveActed(err error) bool { return KindOf(err) == Lost || Is(err, NoWorker) }

// IsNetworkFault reports whether the host or its node gave no usable answer.
func IsNetworkFault(err error) bool {
	kind := KindOf(err)
	return kind == Lost || kind == Unreachable || kind == NodeDown
}

// IsTooLarge reports whether a proxy refused a request for its size.
func IsTooLarge(err error) bool { return asError(err).Status == http.StatusRequestEntityTooLarge }
