// Package e2e builds the real program and runs it, for the tests and benchmarks in its sub-packages.
//
// Such a package calls [Main] from its TestMain, and runs commands through a [Program].
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"pvefleet/model/testenv"
)

var buildDir string

// Main is a TestMain that removes the program once the tests are done.
func Main(m *testing.M) {
	m.Run()
	os.RemoveAll(buildDir)
}

var build = sync.OnceValues(func() (path string, err error) {
	if buildDir, err = os.MkdirTemp("", "pvefleet-e2e"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "pvefleet")
	raceFlag := fmt.Sprint("-race=", raceDetector)
	command := exec.Command("go", "build", "-buildvcs=false", raceFlag, "-o", path, "pvefleet/cmd/pvefleet")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

// Program is pvefleet with one config file.
type Program struct {
	testing.TB
	Config string
	Env    []string // beside the test's own
}

// Command prepares a run as on a new machine: nothing of an earlier run is in its folders.
func (p Program) Command(args ...string) *exec.Cmd {
	p.Helper()
	testenv.DisableCache(p) // The cache knows nothing of the sources that the program is built from.
	path, err := build()
	if err != nil {
		p.Fatal(err)
	}
	home := p.TempDir()
	command := exec.Command(path, args...)
	command.Env = append(os.Environ(),
		"PVEFLEET_CONFIG="+p.Config,
		"XDG_STATE_HOME="+home,
		"TMPDIR="+home,
		"GORACE=atexit_sleep_ms=0 halt_on_error=1")
	command.Env = append(command.Env, p.Env...)
	return command
}

// Output is how a run with --json ended.
type Output struct {
	Code   int
	Stderr string
	VMs    []VM
	Hosts  []struct {
		Name, Error string
		Reachable   bool
	}
	text string
}

// VM is one entry of the JSON output.
type VM struct {
	Boot                                           string
	Name, Fleet, Host, Node, Action, Status, Error string

	VMID int      `json:"vm_id"`
	IPv4 []string `json:"ipv4_addresses"`
	MACs []string `json:"mac_addresses"`

	Pending []string
}

func (o Output) String() string { return fmt.Sprintf("exit %d\n%s%s", o.Code, o.Stderr, o.text) }

// Run runs a command with --json to its end.
func (p Program) Run(args ...string) Output {
	p.Helper()
	return p.Start(args...).Wait()
}

// Succeed runs a command that must exit with 0.
func (p Program) Succeed(args ...string) Output {
	p.Helper()
	output := p.Run(args...)
	if output.Code != 0 {
		p.Fatalf("%v: %s", args, output)
	}
	return output
}

// Running is a run that has begun.
type Running struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
}

// Start begins a command with --json.
func (p Program) Start(args ...string) *Running {
	p.Helper()
	r := &Running{Cmd: p.Command(append(args, "--json")...), t: p.TB}
	r.Stdout = &r.stdout
	r.Stderr = &r.stderr
	if err := r.Start(); err != nil {
		p.Fatal(err)
	}
	return r
}

// Wait gives the output. A run that was killed has the code -1.
func (r *Running) Wait() Output {
	r.t.Helper()
	_ = r.Cmd.Wait() // The exit code says how it ended.
	output := Output{text: r.stdout.String()}
	err := json.Unmarshal(r.stdout.Bytes(), &output)
	output.Code = r.ProcessState.ExitCode()
	output.Stderr = r.stderr.String()
	if err != nil && output.Code >= 0 {
		r.t.Errorf("%v printed no JSON object (%v): %s", r.Args[1:], err, output)
	}
	return output
}

// File writes a file into a new folder, and gives its path.
func (p Program) File(name, content string) string {
	p.Helper()
	path := filepath.Join(p.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		p.Fatal(err)
	}
	return path
}
