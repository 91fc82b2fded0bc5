package cloudinit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/model"
)

func TestCustomDocumentsArriveByteForByte(t *testing.T) {
	for _, userData := range []string{
		"#cloud-config\r\n# {host} stays\r\nruncmd:   [ 'a' ]",
		"#cloud-config\n",
		"#cloud-config\na: |\n  all:\n  \tmake\t\n# c\t\nb: '\t'\n",
		"#!/bin/bash\necho a: b: [\n",
		"## template: jinja\n#cloud-config\nhostname: {{ ds.meta_data.pvefleet.name }}\n{% if x %}\n",
		"#cloud-config-archive\n- type: text/cloud-config\n",
		"Content-Type: multipart/mixed; boundary=x\nMIME-Version: 1.0\n\n--x\n\n#cloud-config\n--x--\n",
		"\x1f\x8b\x08\x00\xff",
		"version: v1alpha1\nmachine: {type: worker}\n",
	} {
		want := map[string]string{
			userDataFile: userData, metaDataFile: "instance-id:  mine", networkFile: "version: 1 # old\n",
			vendorDataFile: "#!/bin/sh\n",
		}
		equal(t, "files", rendered(t, testGuest(func(vm *model.VM) {
			custom(userData)(vm)
			vm.CloudInit.MetaData, vm.CloudInit.NetworkData, vm.CloudInit.VendorData = want[metaDataFile], want[networkFile],
				want[vendorDataFile]
		})), want)
	}
}

func TestCustomGetsWhatItLeavesOut(t *testing.T) {
	files := rendered(t, testGuest(custom("\uFEFF#cloud-config\n")))
	equal(t, "user-data", files[userDataFile], "#cloud-config\n")
	contains(t, files[metaDataFile], "instance-id: pvefleet-0123\n", "local-hostname: web-2\n")
	contains(t, files[networkFile], "dhcp4: true")
	contains(t, files[vendorDataFile], "#cloud-boothook\n", envPath)

	contains(t, rendered(t, testGuest(custom("")))[userDataFile], cloudConfigHeader)
	onlyVendor := testGuest(func(vm *model.VM) { custom("")(vm); vm.CloudInit.VendorData = "#!/bin/sh\n" })
	contains(t, rendered(t, onlyVendor)[userDataFile], "#cloud-boothook\n", envPath)
}

func TestNativeHasNoFiles(t *testing.T) {
	equal(t, "files", len(rendered(t, testGuest(func(vm *model.VM) { vm.CloudInit.Mode = model.ModeNative }))), 0)
}

// runHook runs a boot hook on files in dir.
func runHook(t tester, dir, hook string) {
	t.Helper()
	local := strings.NewReplacer("/var/lib/cloud/instance/", "./", "/etc/pvefleet.", "./pvefleet.").Replace(hook)
	if out, err := shell(t, dir, local); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestBootHookWritesOnce(t *testing.T) {
	guest := testGuest(custom("#!/bin/sh\n"))
	guest.Secrets = map[string]string{"TOKEN": "it's"}
	dir, hook := t.TempDir(), rendered(t, guest)[vendorDataFile]
	runHook(t, dir, hook)
	for name, mode := range map[string]os.FileMode{"pvefleet.env": 0o644, "pvefleet.secrets": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		equal(t, name, err, nil)
		equal(t, name, info.Mode(), mode)
	}

	secrets := filepath.Join(dir, "pvefleet.secrets")
	equal(t, "removing", os.Remove(secrets), nil)
	runHook(t, dir, hook)
	if _, err := os.Stat(secrets); err == nil {
		t.Error("a later boot brought the secrets back")
	}
}

func TestUserDataThatTheGuestWouldIgnoreIsRefused(t *testing.T) {
	for document, want := range map[string]string{
		"```yaml\n#cloud-config\nusers: []\n```\n": "code fence",
		"# cloud-config\napt: {}\n":                "header",
		"\uFEFF#cloud_config\r\napt: {}\r\n":       "header",
		"---\n#cloud-config\napt: {}\n":            "header",
		"# my script\n#!/bin/sh\necho\n":           "header",
	} {
		contains(t, Check(testGuest(custom(document)).VM).Error(), want)
	}
}

func TestAFaultNeverRepeatsAnUnquotedPassword(t *testing.T) {
	for _, start := range []string{"*", "!", "!a!", "%", "@", "`", "[", "{", "|", ">", `"`, `"\q`, "'", "a: ", "- "} {
		problems := Check(testGuest(custom("#cloud-config\npassword: " + start + "hunter2\n")).VM)
		if len(problems) == 0 || strings.Contains(problems.Error(), "hunter2") {
			t.Errorf("%shunter2 gives %q", start, problems)
		}
	}
}
