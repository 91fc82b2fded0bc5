package cli

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

// process is a running pvefleet, on a terminal or on a pipe.
type process struct {
	t       *testing.T
	command *exec.Cmd
	conn    *os.File // our end of the terminal or pipe
	seen    string
	matched int
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openTerminal(columns uint16) (ours, theirs *os.File) {
	fd := must(unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0))
	must(0, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(0, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: columns}))
	name := fmt.Sprint("/dev/pts/", must(unix.IoctlGetInt(fd, unix.TIOCGPTN)))
	return os.NewFile(uintptr(fd), "terminal"), must(os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0))
}

// userMachine is a home folder and a config, in which pvefleet can be run.
type userMachine struct {
	t            *testing.T
	home, config string
	env          []string
	columns      uint16
}

func newUserMachine(t *testing.T) (*userMachine, *sim.Host) {
	t.Parallel()
	world, config := simtest.Start(t)
	return &userMachine{t: t, home: t.TempDir(), config: config.Path, env: []string{"NO_COLOR=1"}, columns: 200},
		world.Host("pve1")
}

func (user *userMachine) command(args ...string) *exec.Cmd {
	command := exec.Command("pvefleet", args...)
	command.Env = append([]string{
		"HOME=" + user.home, "TMPDIR=" + user.home, "PVEFLEET_CONFIG=" + user.config, "PATH=" + os.Getenv("PATH"),
		"TERM=xterm",
	}, user.env...)
	return command
}

func (user *userMachine) start(terminal bool, args ...string) *process {
	s := &process{t: user.t, command: user.command(args...)}
	var theirs *os.File
	if terminal {
		s.conn, theirs = openTerminal(user.columns)
		s.command.Stdin = theirs
		s.command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	} else {
		var err error
		s.conn, theirs, err = os.Pipe()
		must(0, err)
	}
	defer theirs.Close()
	s.command.Stdout, s.command.Stderr = theirs, theirs
	must(0, s.command.Start())
	must(0, s.conn.SetReadDeadline(time.Now().Add(time.Minute)))
	user.t.Cleanup(func() {
		_ = s.command.Process.Kill()
		_ = s.conn.Close()
	})
	return s
}

func (s *process) read() bool {
	buffer := make([]byte, 4096)
	count, err := s.conn.Read(buffer)
	s.seen += string(buffer[:count])
	return err == nil
}

// expect waits for text, after what was last expected.
func (s *process) expect(text string) *process {
	s.t.Helper()
	for !strings.Contains(s.seen[s.matched:], text) {
		if !s.read() {
			s.t.Fatalf("no %q in:\n%s", text, s.seen)
		}
	}
	s.matched += strings.Index(s.seen[s.matched:], text) + len(text)
	return s
}

func (s *process) press(keys string) *process {
	must(s.conn.WriteString(keys))
	return s
}

func (s *process) signal(signal os.Signal) *process {
	must(0, s.command.Process.Signal(signal))
	return s
}

func (s *process) exits(want int) *process {
	s.t.Helper()
	for s.read() {
	}
	defer time.AfterFunc(time.Minute, func() { _ = s.command.Process.Kill() }).Stop()
	if err := s.command.Wait(); s.command.ProcessState.ExitCode() != want {
		s.t.Fatalf("it ended with %v, not %d:\n%s", err, want, s.seen)
	}
	return s
}

// holdCreates keeps create tasks from ending until release is called. reached closes at the first.
func holdCreates(t *testing.T, host *sim.Host) (reached <-chan struct{}, release func()) {
	first, hold := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(first) })
	release = sync.OnceFunc(func() { close(hold) })
	t.Cleanup(release)
	host.Intercept(func(request sim.Request) sim.Fault {
		if request.Method == http.MethodPost && strings.HasSuffix(request.Path, "/qemu") {
			return sim.Fault{HoldTask: hold, After: announce}
		}
		return sim.Fault{}
	})
	return first, release
}

// writeOrderedFleet writes a fleet whose second VM waits for the first.
func (user *userMachine) writeOrderedFleet() string {
	path := filepath.Join(user.home, "fleet.toml")
	const fleet = "fleet = 'f'\n[[vm]]\nname = 'first'\n[[vm]]\nname = 'second'\nafter = ['first']\n"
	must(0, os.WriteFile(path, []byte(fleet), 0o600))
	return path
}

func wantVMs(t *testing.T, host *sim.Host, want ...string) {
	t.Helper()
	if found := vmsOn(host); !slices.Equal(found, want) {
		t.Fatalf("the host has %v, not %v", found, want)
	}
}

const ctrlC = "\x03"

func TestItAsksBeforeAChange(t *testing.T) {
	user, host := newUserMachine(t)
	for _, keys := range []string{"\n", "n\n", ctrlC, "\x04"} {
		user.start(true, "create", "web").expect("Go ahead?").press(keys).exits(130)
	}
	wantVMs(t, host)
	user.start(true, "create", "web").expect("Go ahead?").press("y\n").expect("created").exits(0)
	user.start(true, "destroy", "web").expect("cannot be brought back").press("YES\n").exits(0)
	wantVMs(t, host)
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	user, _ := newUserMachine(t)
	coloured := func(terminal bool) bool {
		return strings.Contains(user.start(terminal, "hosts").exits(0).seen, "\x1b[")
	}
	unwanted := coloured(true)
	user.env = nil
	if onTerminal, onPipe := coloured(true), coloured(false); unwanted || !onTerminal || onPipe {
		t.Errorf("colour with NO_COLOR: %v, on a terminal: %v, on a pipe: %v", unwanted, onTerminal, onPipe)
	}
}

func TestTheFirstInterruptDrains(t *testing.T) {
	for name, interrupt := range map[string]func(*process){
		"terminal": func(s *process) { s.press(ctrlC).expect("Stop starting new work?").press("y\n") },
		"SIGINT":   func(s *process) { s.signal(os.Interrupt) },
		"SIGTERM":  func(s *process) { s.signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			user, host := newUserMachine(t)
			reached, release := holdCreates(t, host)
			s := user.start(name == "terminal", "apply", user.writeOrderedFleet(), "--yes")
			<-reached
			interrupt(s)
			s.expect("starting nothing new")
			release()
			s.expect("pve1/second: interrupted before it began").exits(130)
			wantVMs(t, host, "first:running")
		})
	}
}

func TestTheSecondInterruptAborts(t *testing.T) {
	user, host := newUserMachine(t)
	reached, release := holdCreates(t, host)
	s := user.start(true, "apply", user.writeOrderedFleet(), "--yes")
	<-reached
	s.press(ctrlC).expect("Stop starting new work?").press(ctrlC).expect("pve1/first: interrupted at: create").exits(130)
	release()
	user.start(false, "apply", user.writeOrderedFleet(), "--yes").exits(0)
	wantVMs(t, host, "first:running", "second:running")
}

func TestTheQuestionCanBeTurnedDownOrOutlived(t *testing.T) {
	user, host := newUserMachine(t)
	reached, release := holdCreates(t, host)
	s := user.start(true, "apply", user.writeOrderedFleet(), "--yes")
	<-reached
	s.press(ctrlC).expect("Stop starting new work?").press("n\n").expect("Going on")
	s.press(ctrlC).expect("Stop starting new work?")
	release()
	s.exits(0)
	wantVMs(t, host, "first:running", "second:running")
}

func TestTheWaitForAGuestCanBeSkipped(t *testing.T) {
	user, host := newUserMachine(t)
	host.SetGuestOS(0, sim.GuestOS{NoAgent: true, Silent: true})
	user.start(true, "create", "web", "--yes").
		expect("answer s").press(ctrlC).
		expect("[y/N/s]").press("s\n").
		expect("not known to be ready: the wait was skipped").exits(0)
}

func TestARunOutlivesItsReader(t *testing.T) {
	for _, terminal := range []bool{true, false} {
		t.Run(fmt.Sprint("terminal=", terminal), func(t *testing.T) {
			user, host := newUserMachine(t)
			reached, release := holdCreates(t, host)
			s := user.start(terminal, "apply", user.writeOrderedFleet(), "--yes")
			<-reached
			follower := user.start(false, "logs", "--follow").expect("pve1/first  create")
			s.conn.Close()
			s.signal(syscall.SIGHUP)
			release()
			s.exits(0)
			follower.expect("end: 2 done").exits(0)
			wantVMs(t, host, "first:running", "second:running")
		})
	}
}

func TestAKilledRunIsListedAsCutOff(t *testing.T) {
	user, host := newUserMachine(t)
	reached, _ := holdCreates(t, host)
	s := user.start(false, "create", "web", "--yes")
	<-reached
	user.start(false, "logs", "--list").expect("going").exits(0)
	s.signal(os.Kill).exits(-1)
	user.start(false, "logs", "--list").expect("cut off").exits(0)
	user.start(false, "logs", "--follow").exits(0)
}

func TestTheListOfRunsFitsTheTerminal(t *testing.T) {
	user, _ := newUserMachine(t)
	user.start(false, "apply", user.writeOrderedFleet(), "--fleet", strings.Repeat("f", 60), "--yes").exits(0)
	user.columns = 80
	for line := range strings.Lines(user.start(true, "logs", "--list").expect("2 done").exits(0).seen) {
		if len([]rune(strings.TrimSpace(line))) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestSecretsAndCodesAreAskedFor(t *testing.T) {
	const password, seed = "ab[c&d%e", "JBSWY3DPEHPK3PXP"
	user, host := newUserMachine(t)
	host.AddUser(sim.User{ID: "ops@pve", Password: password, TOTPSecret: seed, ACL: sim.ACL{"/": {"Administrator"}}})
	must(0, os.WriteFile(user.config, fmt.Appendf(nil,
		"[hosts.lab]\nendpoint = %q\nfingerprint = %q\nusername = 'ops@pve'\n", host.URL, host.Fingerprint), 0o600))

	user.start(false, "list").expect("no password for ops@pve").exits(1)
	user.start(true, "list").expect("Password of ops@pve on lab").press("\r").exits(1)
	user.start(true, "list").expect("Password of").press(ctrlC).exits(130)
	user.start(true, "set", "web", "cpu=1").expect("Password of").press("\r").exits(1)
	for command, wanted := range map[string]string{"hosts": "online", "doctor": "✓ version", "list": "No VMs"} {
		s := user.start(true, command).expect("Password of").press("wrong\r").expect("Password of").press(password + "\r")
		s.expect("One-time code").press(sim.TOTPCode(seed, time.Now()) + "\n").expect(wanted).exits(0)
		if strings.Contains(s.seen, password) {
			t.Errorf("the password was shown:\n%s", s.seen)
		}
	}
}

func TestFromNothingToAVM(t *testing.T) {
	user, host := newUserMachine(t)
	user.config = filepath.Join(user.home, "config.toml")
	user.start(true, "hosts", "add").
		expect("Address").press(host.URL + "\n").
		expect(host.Fingerprint).
		expect("Trust it?").press("y\n").
		expect("Password of root@pam").press("wrong\r").
		expect("Password of root@pam").press(host.RootPassword + "\r").
		expect("Go ahead?").press("y\n").
		expect("Saved pve1").
		expect("Make one in ~/.ssh").press("n\n").
		expect("No SSH key was saved").exits(0)
	const image = "--image=https://images.example/disk.qcow2"
	user.start(true, "create", "web", image).
		expect("Make one in ~/.ssh").press("y\n").
		expect("Save this choice").press("n\n").
		expect("Go ahead?").press("y\n").exits(0)
	user.start(true, "create", "db", image).
		expect("Which may log in? [1]").press("2\n").
		expect("numbers from the list").
		press("y\n").
		expect("id_ed25519.pub").
		expect("Save this choice").press("y\n").
		expect("Go ahead?").press("y\n").exits(0)
	seen := user.start(false, "create", "app", image, "--yes").exits(0).seen
	if strings.Contains(seen, "Using the SSH key") {
		t.Errorf("the key was not saved:\n%s", seen)
	}
	wantVMs(t, host, "app:running", "db:running", "web:running")
}

func TestTheDemoLeavesNothingBehind(t *testing.T) {
	user, _ := newUserMachine(t)
	user.start(true, "demo").expect("DEMO").expect("cluster").press("q").expect("are gone").exits(0)
	if left := must(os.ReadDir(user.home)); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestServedHostsTakeVMs(t *testing.T) {
	user, _ := newUserMachine(t)
	user.start(false, "demo", "--serve", filepath.Dir(user.config)).expect("is left alone").exits(2)
	user.config = filepath.Join(user.home, "demo", "config.toml")
	for range 2 {
		server := user.start(false, "demo", "--serve", filepath.Dir(user.config), "--hosts", "2", "--vms", "5", "--fast").
			expect("export PVEFLEET_CONFIG")
		user.start(false, "create", "web", "--yes").expect("created").exits(0)
		if lines := strings.Count(user.start(false, "list", "--all").exits(0).seen, "\n"); lines != 1+5+1 {
			t.Errorf("the list has %d lines", lines)
		}
		server.signal(syscall.SIGTERM).exits(0)
	}
}

func TestAConsoleLogsInAndIsLeft(t *testing.T) {
	user, _ := newUserMachine(t)
	user.start(false, "create", "web", "--yes").exits(0)
	user.start(false, "console", "web").expect("needs a terminal").exits(2)
	user.start(true, "console", "web").expect("Ctrl-] leaves").expect("starting serial terminal").
		press("\r").expect("login:").press("me\r").expect("Password:").press("x\r").expect("me@web:~$").
		press("\x1c").expect("stty cols 200 rows 40").press("\x1d").exits(0)
	user.start(false, "stop", "web", "--yes").exits(0)
	user.start(true, "console", "web").expect("pvefleet start web").exits(1)
}
