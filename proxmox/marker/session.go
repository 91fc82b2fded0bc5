package marker

import (
	"errors"
	"os"
	"sync"
	"syscall"
)

// Session is the process that made a temporary VM, and that deletes it when its user logs out.
type Session struct {
	ID      string `json:"id"`
	Machine string `json:"machine"` // a digest, since the machine's name is none of the host's business
	PID     int    `json:"pid"`
}

// NewSession describes this process.
func NewSession() Session {
	return Session{ID: NewInstance(), Machine: thisMachine(), PID: os.Getpid()}
}

// IsZero reports whether there is no session, as for a VM that stays.
func (s Session) IsZero() bool { return s.ID == "" }

// Ended reports whether the session's process is known to be gone. Only its own machine can tell.
func (s Session) Ended() bool {
	return s.isOtherLocalProcess() && errors.Is(syscall.Kill(s.PID, 0), syscall.ESRCH)
}

func (s Session) isOtherLocalProcess() bool {
	return s.PID > 0 && s.PID != os.Getpid() && s.Machine == thisMachine()
}

var thisMachine = sync.OnceValue(func() string {
	// Either may be missing, and the other still tells most machines apart.
	name, _ := os.Hostname()
	id, _ := os.ReadFile("/etc/machine-id")
	// A container may share both with its host, and still not see the host's processes.
	processes, _ := os.Readlink("/proc/self/ns/pid")
	return Digest("", name+"\n"+string(id)+processes)
})
