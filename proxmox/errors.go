package proxmox

import (
	"errors"
	"regexp"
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
)

// Error is a failed call or task. It never holds a secret.
type Error struct {
	Kind    ErrorKind
	Status  int    // of the HTTP reply, if there was one
	Message string // the cause alone
	URL     string // what was tried
	Fix     string
	Log     []string // the end of a failed task's log

	cause     error // the context's error, if that ended the call
	transient bool  // trying again at once may help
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

// NoWorker is how a call ends when another task's end interrupts the start of its own.
const NoWorker = "got no worker upid"

// forgotUser is Proxmox refusing a request over 2 KiB before it acts: its daemon served another between
// reading this one's headers and its body, and cleared the user.
const forgotUser = "user name not set"

// Proxmox answers nearly every refusal with 500, so only its words tell them apart.
var (
	busyWords    = regexp.MustCompile(`can't lock file|got lock request timeout|VM (\d+ )?is locked|` + NoWorker + `|` + forgotUser)
	takenWords   = regexp.MustCompile(`already (exists|defined)`)
	missingWords = regexp.MustCompile(`(?i)does not exist|no such |unable to find configuration file|volume_size_info on .* failed`)
	offlineWords = regexp.MustCompile(`unable to activate storage|storage '.*' is not online`)
	noQuorum     = regexp.MustCompile(`no quorum`)
)

// IsBusy reports whether a call or task met a lock or a node too busy to take it.
func IsBusy(err error) bool { return proxmoxSaid(err, busyWords) }

// IsTaken reports whether a call or task found its VMID or name in use.
func IsTaken(err error) bool { return proxmoxSaid(err, takenWords) }

// IsMissing reports whether a call or task did not find its object. A VM that is missing may
// merely live on another node.
func IsMissing(err error) bool {
	return proxmoxSaid(err, missingWords) && !proxmoxSaid(err, offlineWords)
}

func proxmoxSaid(err error, words *regexp.Regexp) bool {
	e := asError(err)
	return (e.Kind == Refused || e.Kind == TaskFailed) && words.MatchString(e.Message)
}

// adviceFor is the fix for a refusal or a failed task, where its words suggest one.
func adviceFor(message string) string {
	switch {
	case busyWords.MatchString(message):
		return "wait for the other task to end, then try again; if none is running, root can lift a VM's lock with: qm unlock VMID"
	case noQuorum.MatchString(message):
		return "bring enough of the cluster's nodes back online"
	case offlineWords.MatchString(message):
		return "see what is wrong with the storage on the node: pvesm status"
	}
	return ""
}
