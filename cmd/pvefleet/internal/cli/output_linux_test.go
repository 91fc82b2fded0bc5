package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// runWithOutput runs pvefleet to its end with the given stdout, and returns its exit code and its stderr.
func (user *userMachine) runWithOutput(stdout *os.File, args ...string) (code int, stderr string) {
	var text strings.Builder
	command := user.command(args...)
	command.Stdout = stdout
	command.Stderr = &text
	_ = command.Run() // The exit code tells.
	return command.ProcessState.ExitCode(), text.String()
}

func openFullDisk(t *testing.T) *os.File {
	full := must(os.OpenFile("/dev/full", os.O_WRONLY, 0))
	t.Cleanup(func() { full.Close() })
	return full
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	user, host := newUserMachine(t)
	full := openFullDisk(t)
	fleet := user.writeOrderedFleet()
	terraform := filepath.Join(user.home, "main.tf")
	const module = `module "web" {
  source  = "github.com/GingerGraham/terraform-bgp-proxmox-vm-cloudimage"
  vm_name = "web"
  clone   = { vm_id = 9000 }
}`
	must(0, os.WriteFile(terraform, []byte(module), 0o600))

	for _, args := range [][]string{
		{"apply", fleet, "--yes"},
		{"plan", fleet},
		{"plan", fleet, "--json"},
		{"validate", fleet},
		{"render", fleet, "--out", user.home},
		{"import", terraform},
		{"list"},
		{"show", "first"},
		{"hosts"},
		{"doctor"},
		{"images", "--catalogue"},
		{"inventory"},
		{"logs"},
		{"logs", "--list"},
		{"schema"},
		{"man"},
		{"completion", "bash"},
		{"demo", "--serve", filepath.Join(user.home, "demo")},
		{"--version"},
		{"--help"},
	} {
		code, stderr := user.runWithOutput(full, args...)
		if code != 1 || strings.Count(stderr, "no space left on device") != 1 {
			t.Errorf("%v: exit %d, and:\n%s", args, code, stderr)
		}
	}
	wantVMs(t, host, "first:running", "second:running")

	if code, stderr := user.runWithOutput(full, "plan", "absent.toml", "--json"); code != 2 {
		t.Errorf("a mistake in the input gave exit %d:\n%s", code, stderr)
	}
}

func TestProgressThatCannotBeWrittenStopsNoRun(t *testing.T) {
	user, host := newUserMachine(t)
	command := user.command("apply", user.writeOrderedFleet(), "--yes")
	command.Stderr = openFullDisk(t)
	if err := command.Run(); command.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", err)
	}
	wantVMs(t, host, "first:running", "second:running")
}

func TestAClosedPipeIsNotReported(t *testing.T) {
	user, _ := newUserMachine(t)
	reader, writer, err := os.Pipe()
	must(0, err)
	defer writer.Close()
	reader.Close()

	const killedBySignal = -1
	for _, command := range []string{"schema", "hosts"} {
		if code, stderr := user.runWithOutput(writer, command); code != killedBySignal || stderr != "" {
			t.Errorf("%s: exit %d, and:\n%s", command, code, stderr)
		}
	}
	code, stderr := user.runWithOutput(writer, "create", "web", "--yes")
	if code != 0 || strings.Contains(stderr, "error") {
		t.Errorf("create: exit %d, and:\n%s", code, stderr)
	}
}
