package cli

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pvefleet/proxmox/sim"
)

// openTemporary leaves the user logged in to a temporary VM. A line of input logs out.
func (user *userMachine) openTemporary(args ...string) *process {
	user.env = append(user.env, "FAKE_SSH=session")
	return user.start(true, append([]string{"create", "--ssh", "--rm", "--yes"}, args...)...).
		expect("deleted, with its disks, when you log out").expect("logged in")
}

func wantNothingLeft(t *testing.T, host *sim.Host, before []sim.Volume) {
	t.Helper()
	wantVMs(t, host)
	if after := host.Volumes(); len(after) != len(before) {
		t.Fatalf("the volumes are %v, and were %v", after, before)
	}
}

func TestATemporaryVMGoesHoweverTheSessionEnds(t *testing.T) {
	for name, end := range map[string]func(*process){
		"logout":        func(s *process) { s.press("7\n").expect("destroyed").exits(7) },
		"ctrl-c":        func(s *process) { s.press(ctrlC).expect("Deleting").press(ctrlC).exits(130) },
		"sigterm":       func(s *process) { s.signal(syscall.SIGTERM).exits(130) },
		"lost terminal": func(s *process) { must(0, s.conn.Close()); s.exits(130) },
	} {
		t.Run(name, func(t *testing.T) {
			user, host := newUserMachine(t)
			before := host.Volumes()
			session := user.openTemporary()
			config := host.VMs()[0].Config
			if !regexp.MustCompile(`^tmp-\w{5}$`).MatchString(config["name"]) || config["onboot"] == "1" {
				t.Errorf("the VM has %v", config)
			}
			end(session)
			wantNothingLeft(t, host, before)
		})
	}
}

func TestATemporaryVMGoesAfterSignalsWhileItIsMade(t *testing.T) {
	user, host := newUserMachine(t)
	before := host.Volumes()
	reached, release := holdCreates(t, host)
	session := user.start(true, "create", "--ssh", "--rm", "--yes")
	<-reached
	session.signal(syscall.SIGINT).signal(syscall.SIGTERM)
	release()
	session.exits(130)
	wantNothingLeft(t, host, before)
}

func TestATemporaryVMGoesAfterItFailedToStart(t *testing.T) {
	user, host := newUserMachine(t)
	before := host.Volumes()
	host.Intercept(func(request sim.Request) (fault sim.Fault) {
		if request.Method == http.MethodPost && strings.HasSuffix(request.Path, "/status/start") {
			fault.FailTask = "no memory"
		}
		return fault
	})
	user.start(true, "create", "--ssh", "--rm", "--yes").expect("no memory").exits(1)
	wantNothingLeft(t, host, before)
}

func TestOnlyTheSessionsOwnVMIsDeleted(t *testing.T) {
	user, host := newUserMachine(t)
	session := user.openTemporary("box")
	user.start(false, "destroy", "box", "--yes").exits(0)
	user.start(false, "create", "box", "--yes").exits(0)
	session.press("0\n")
	for session.read() {
	}
	wantVMs(t, host, "box:running")

	user.start(true, "create", "box", "--ssh", "--rm", "--yes").expect("box exists").exits(2)
	user.start(true, "create", "other", "--rm", "--yes").expect("--rm goes with --ssh").exits(2)
	user.start(true, "create", "--ssh", "--rm", "--set", "on_boot=true").expect("--rm gives this too").exits(2)
	wantVMs(t, host, "box:running")
}

func TestATemporaryVMThatIsLeftIsShownAsSuch(t *testing.T) {
	user, host := newUserMachine(t)
	session := user.openTemporary("box")
	user.start(false, "list").expect("temporary").exits(0)
	session.signal(syscall.SIGKILL).exits(-1)
	user.start(false, "list").expect("abandoned").expect("`pvefleet destroy pve1/box`").exits(0)
	user.start(false, "list", "--json").expect(`"abandoned": true`).exits(0)

	session = user.openTemporary("second")
	host.Refuse()
	session.press("0\n").expect("second may be left on pve1").expect("pvefleet destroy pve1/second").exits(1)
	if !slices.Contains(vmsOn(host), "second:running") {
		t.Errorf("the host has %v", vmsOn(host))
	}
}

func TestATemporaryVMGoesUnderANewNameAndStaysInAFleet(t *testing.T) {
	user, host := newUserMachine(t)
	session := user.openTemporary("box")
	user.start(false, "rebuild", "box", "--yes").expect(", ready").exits(0)
	user.start(false, "rename", "box", "renamed", "--yes").exits(0)
	session.press("0\n").expect("Deleting renamed").exits(0)
	wantVMs(t, host)

	session = user.openTemporary("first")
	user.start(false, "wait", "first", "--yes").exits(0)
	user.start(false, "adopt", user.writeOrderedFleet(), "first", "--yes").exits(0)
	session.press("0\n").exits(0)
	wantVMs(t, host, "first:running")
}
