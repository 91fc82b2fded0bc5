package cloudinit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pvefleet/cloudinit/bootlog"
	"pvefleet/model"
)

// fakeGuest stands in for the programs that the script runs. Only curl is installed.
const fakeGuest = `INSTANCE_ID=1
ip() { :; }
rpm() { false; }; pacman() { false; }; apk() { false; }
dpkg_query() { [ "$4" != curl ] || echo 'install ok installed'; }
`

// reportOf runs a guest's commands and then its report script, in a folder where cloud-init has ended with errors.
func reportOf(t *testing.T, guest Guest, log string, errors ...string) bootlog.Result {
	t.Helper()
	return reportOfHook(t, guest, rendered(t, guest)[vendorDataFile], log, errors...)
}

func reportOfHook(t *testing.T, guest Guest, hook, log string, errors ...string) bootlog.Result {
	t.Helper()
	dir := t.TempDir()
	moved := strings.NewReplacer("/var/", dir+"/var/", "/run/", dir+"/run/", "/etc/", dir+"/etc/",
		"/dev/ttyS0", dir+"/serial", "dpkg-query", "dpkg_query", "mkdir $work", "mkdir -p $work")
	for _, folder := range []string{"var/lib/cloud/instance", "var/log", "run/cloud-init", "run/pvefleet"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	output, err := shell(t, dir, "systemctl() { false; }\n"+moved.Replace(strings.Join(configOf(t, guest).RunCmd, "\n")))
	if err != nil {
		errors = append(errors, "scripts-user")
		output += "cc_scripts_user.py[WARNING]: Failed to run module scripts-user\n"
	}
	list := "[]"
	if len(errors) > 0 {
		list = "[\n   \"('" + strings.Join(errors, "', Error())\",\n   \"('") + "', Error())\"\n  ]"
	}
	for name, content := range map[string]string{
		"run/cloud-init/result.json":    "{\n \"v1\": {\n  \"errors\": " + list + "\n }\n}\n",
		"var/log/cloud-init-output.log": "Cloud-init v. 1 running 'modules:final' at\n" + log + output,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := shell(t, dir, fakeGuest+moved.Replace(hook)+"wait\n"); err != nil {
		t.Fatal(err)
	}
	report, _ := os.ReadFile(dir + bootlog.ReportPath)
	result, ended := bootlog.ParseReport(guest.InstanceID, string(report)).Result()
	banner, _ := os.ReadFile(dir + "/etc/issue.d/pvefleet.issue")
	repeated, _ := bootlog.ParseReport(guest.InstanceID, string(banner)).Result()
	if !ended || !slices.Equal(repeated.Errors, result.Errors) || repeated.Output != nil {
		t.Errorf("the report is %q, and the banner %q", report, banner)
	}
	return result
}

func TestTheReportScript(t *testing.T) {
	const (
		packagesModule = "package-update-upgrade-install"
		aptFailed      = "Unpacking x\nE: Unable to locate package ngnix\nRunning module package-update failed\n"
	)
	for name, c := range map[string]struct {
		settings model.CloudInit
		errors   []string
		reason   string
		output   string
		noMirror bool
	}{
		"a good boot": {settings: model.CloudInit{RunCmd: []string{"echo fine"}}},
		"a failing command": {
			settings: model.CloudInit{RunCmd: []string{"echo one", "echo two; (exit 3) && true", "echo three"}},
			reason:   "command 2 exited with status 3", output: "two",
		},
		"a misspelt package": {
			settings: model.CloudInit{Packages: []string{"curl", "jq", "ngnix"}}, errors: []string{packagesModule},
			reason: "package ngnix could not be installed",
			output: "E: Unable to locate package ngnix",
		},
		"only the agent is missing": {
			settings: model.CloudInit{Packages: []string{"curl"}, RunCmd: []string{"true"}}, errors: []string{packagesModule},
			noMirror: true,
		},
		"an upgrade without a mirror": {
			settings: model.CloudInit{Upgrade: true}, errors: []string{packagesModule},
			reason: "its packages could not be installed or upgraded",
			output: "E: Unable to locate package ngnix",
		},
		"another module": {errors: []string{"write_files"}, reason: "cloud-init failed in write_files"},
	} {
		t.Run(name, func(t *testing.T) {
			guest := testGuest(func(vm *model.VM) {
				vm.Agent.Enabled = true
				vm.CloudInit.InstallAgent = true
				vm.CloudInit.RunCmd = c.settings.RunCmd
				vm.CloudInit.Packages = c.settings.Packages
				vm.CloudInit.Upgrade = c.settings.Upgrade
			})
			result := reportOf(t, guest, aptFailed, c.errors...)
			equal(t, "reason", result.Reason(), c.reason)
			equal(t, "output", strings.Join(result.Output, "|"), c.output)
			equal(t, "no mirror", result.NoMirror, c.noMirror)
		})
	}
}

func TestABakeFailsUnlessItsCleanUpRan(t *testing.T) {
	for command, reason := range map[string]string{
		"touch /run/pvefleet/cleaned": "",
		"true":                        "the image's cloud-init did not run the script that cleans a base",
	} {
		guest := testGuest(func(vm *model.VM) { vm.CloudInit.RunCmd = []string{command} })
		result := reportOfHook(t, guest, bakeSeed(t, guest)[vendorDataFile], "")
		equal(t, command, result.Reason(), reason)
	}
}

func TestCommandsAreNumberedAcrossExtras(t *testing.T) {
	guest := testGuest(func(vm *model.VM) {
		vm.CloudInit.RunCmd = []string{"echo own"}
		vm.CloudInit.Extra = []string{"runcmd: [[touch, a b]]"}
	})
	equal(t, "commands", Commands(guest.VM), []string{"echo own", "touch 'a b'"})
}
