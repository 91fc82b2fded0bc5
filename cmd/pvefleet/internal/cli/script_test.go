package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/zalando/go-keyring"

	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

// ssh, scp and ansible-playbook are fakes, so no test can dial a guest.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"pvefleet": func() {
			keyring.MockInitWithError(errors.New("no keyring"))
			greet := func(context.Context, netip.Addr) error { return nil }
			program := Program{Version: "1.2.3", Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, ProbeSSH: greet}
			os.Exit(program.Run(os.Args[1:]))
		},
		"ssh":              fakeSSH,
		"scp":              fakeSSH,
		"ansible-playbook": fakeProgram,
	})
}

func fakeProgram() {
	fmt.Println("ran", filepath.Base(os.Args[0]), strings.Join(os.Args[1:], " "))
	code, _ := strconv.Atoi(os.Getenv("FAKE_PROGRAM_EXIT"))
	os.Exit(code)
}

// fakeSSH is fakeProgram, unless FAKE_SSH says to show the arguments after -- one by one, to stay open until
// it reads an exit code, or to run its command in a local shell with the address in $ADDRESS.
func fakeSSH() {
	operands := os.Args[slices.Index(os.Args, "--")+1:]
	switch os.Getenv("FAKE_SSH") {
	case "operands":
		fmt.Printf("%q\n", operands)
	case "session":
		fmt.Println("logged in")
		code := 255
		_, _ = fmt.Scanln(&code) // Without input, the connection is lost.
		os.Exit(code)
	case "shell":
		environment := append(os.Environ(), "ADDRESS="+operands[0])
		panic(syscall.Exec("/bin/sh", []string{"sh", "-c", operands[1]}, environment))
	default:
		fakeProgram()
	}
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "json": checkJSON, "vms": checkVMs, "mode": checkMode, "sim": controlSim,
		}})
}

type worldKey struct{}

// setUp gives each script two single nodes and a cluster, and a home of its own.
func setUp(env *testscript.Env) error {
	world, config := simtest.Start(env.T().(testing.TB), sim.HostOptions{Name: "pve1"}, sim.HostOptions{Name: "pve2"},
		sim.HostOptions{Name: "trio", Nodes: []string{"a", "b", "c"}})
	env.Values[worldKey{}] = world
	env.Setenv("PVEFLEET_CONFIG", config.Path)
	env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
	host := world.Host("pve1")
	for name, value := range map[string]string{
		"URL": host.URL, "PIN": host.Fingerprint, "TOKEN": host.TokenID, "SECRET": host.TokenSecret,
		"PASSWORD": host.RootPassword,
	} {
		env.Setenv(name, value)
	}
	return os.WriteFile(filepath.Join(env.WorkDir, "password"), []byte(host.RootPassword+"\n"), 0o600)
}

func hostOf(ts *testscript.TestScript, name string) *sim.Host {
	return ts.Value(worldKey{}).(*sim.World).Host(name)
}

// exits CODE ARGUMENT... runs pvefleet.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if exit, failed := errors.AsType[*exec.ExitError](ts.Exec("pvefleet", args[1:]...)); failed {
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d", code)
	}
}

// json PATH=PATTERN... checks that stdout is one object without a null, and what is at each path.
// A final len counts a list.
func checkJSON(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile("stdout")
	var document map[string]any
	ts.Check(json.Unmarshal([]byte(text), &document))
	if regexp.MustCompile(`(?m)null,?$`).MatchString(text) {
		ts.Fatalf("it holds a null")
	}
	for _, arg := range args {
		path, pattern, _ := strings.Cut(arg, "=")
		var value any = document
		for step := range strings.SplitSeq(path, ".") {
			switch inner := value.(type) {
			case map[string]any:
				value = inner[step]
			case []any:
				value = len(inner)
				if index, err := strconv.Atoi(step); err == nil {
					value = inner[index]
				}
			}
		}
		if value == nil || !regexp.MustCompile("^(?s:"+pattern+")$").MatchString(fmt.Sprint(value)) {
			ts.Fatalf("%s is %v, which does not match %q", path, value, pattern)
		}
	}
}

// vms HOST NAME:STATUS... checks all that a host has.
func checkVMs(ts *testscript.TestScript, _ bool, args []string) {
	if found := vmsOn(hostOf(ts, args[0])); !slices.Equal(found, args[1:]) {
		ts.Fatalf("%s has %v", args[0], found)
	}
}

func vmsOn(host *sim.Host) (found []string) {
	for _, vm := range host.VMs() {
		found = append(found, vm.Config["name"]+":"+vm.Status)
	}
	slices.Sort(found)
	return found
}

// mode FILE OCTAL
func checkMode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[0]))
	ts.Check(err)
	if mode := fmt.Sprintf("%04o", info.Mode().Perm()); mode != args[1] {
		ts.Fatalf("the mode is %s", mode)
	}
}

// sim HOST VERB ARGUMENT... changes a host, or checks what it was sent.
func controlSim(ts *testscript.TestScript, _ bool, args []string) {
	switch host := hostOf(ts, args[0]); args[1] {
	case "refuse":
		host.Refuse()
	case "restore":
		host.Restore()
		host.Intercept(nil)
	case "offline": // NODE
		host.SetOnline(args[2], false)
	case "untag":
		for _, vm := range host.VMs() {
			host.EditVM(vm.VMID, func(config map[string]string) { delete(config, "tags") })
		}
	case "add":
		host.AddVM(sim.VM{Status: "stopped", Config: map[string]string{"name": args[2], "scsi0": "local-lvm:20"}})
	case "fail":
		host.Intercept(func(request sim.Request) (fault sim.Fault) {
			if request.Method == http.MethodPost && strings.HasSuffix(request.Path, args[2]) {
				fault.FailTask = args[3]
			}
			return fault
		})
	case "protect-at-token": // FILE [keep-token]: the file turns read-only when a token is issued.
		host.Intercept(func(request sim.Request) (fault sim.Fault) {
			if strings.Contains(request.Path, "/token/") {
				_ = os.Chmod(args[2], 0o400) // The script fails if this does.
			}
			if request.Method == http.MethodDelete && len(args) > 3 {
				fault.Status = http.StatusInternalServerError
			}
			return fault
		})
	case "unchanged": // Unlike "untouched", this allows a login.
		for _, request := range host.Requests() {
			if request.Method != http.MethodGet && request.Path != "/access/ticket" {
				ts.Fatalf("it was sent %s %s", request.Method, request.Path)
			}
		}
	case "untouched":
		for _, request := range host.Requests() {
			if request.Method != http.MethodGet {
				ts.Fatalf("it was sent %s %s", request.Method, request.Path)
			}
		}
	default:
		ts.Fatalf("unknown verb")
	}
}
