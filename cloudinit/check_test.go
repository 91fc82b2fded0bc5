package cloudinit

import (
	"fmt"
	"strings"
	"testing"

	"pvefleet/model"
)

func custom(userData string) func(*model.VM) {
	return func(vm *model.VM) { vm.CloudInit = model.CloudInit{Mode: model.ModeCustom, UserData: userData} }
}

func TestCheckRefuses(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	extra := func(document string) func(*model.VM) {
		return func(vm *model.VM) { vm.CloudInit.Extra = []string{document} }
	}
	secret := map[string]model.SecretSource{"TOKEN": {Env: "TOKEN"}}
	for _, c := range []struct {
		change    func(*model.VM)
		key, want string
	}{
		{custom("#cloud-config\na: 1\nb: c: d\n"), "cloud_init.user_data", "line 3 of the document: not valid YAML"},
		{custom("\n#cloud-config\r\na:\r\n\t- b\r\n"), "cloud_init.user_data", "line 4"},
		{custom("#cloud-config\na: 1\nb: c\t\n"), "cloud_init.user_data", "line 3 of the document: cloud-init cannot read a tab"},
		{custom("#cloud-config\na:\tb\n"), "cloud_init.user_data", "line 2 of the document: cloud-init cannot read a tab"},
		{custom("#cloud-config\nruncmd: [[curl, https://a.example/?b]]\n"), "cloud_init.user_data", "line 2"},
		{custom("#cloud-config\n- a\n"), "cloud_init.user_data", "a list, not a mapping"},
		{custom("#cloud-config\na: 1\n---\nb: 2\n"), "cloud_init.user_data", "second YAML document"},
		{custom("#cloud-config\nruncmd: [a]\nruncmd: [b]\n"), "cloud_init.user_data", "line 3 of the document: the key \"runcmd\" is there twice"},
		{custom("#cloud-config\nruncmd:\n - echo a: b\n"), "cloud_init.user_data", "line 3 of the document: a command"},
		{custom("#cloud-config\nruncmd:\n - !grep a\n"), "cloud_init.user_data", "YAML tag"},
		{custom("#cloud-config\nruncmd: [[test, a, =, b]]\n"), "cloud_init.user_data", "lone ="},
		{custom("#cloud-config\nhostname: {{ v1.name }}\n"), "cloud_init.user_data", "template: jinja"},
		{custom("#cloud-config\nhostname: caf\xe9\n"), "cloud_init.user_data", "not UTF-8"},
		{custom("\xff\xfe#\x00c\x00"), "cloud_init.user_data", "UTF-16"},
		{custom("# cloud-config\npackages: [jq]\n"), "cloud_init.user_data", "without its header"},
		{
			func(vm *model.VM) { custom("")(vm); vm.CloudInit.VendorData = "#cloud-config\n[" }, "cloud_init.vendor_data",
			"not valid YAML",
		},
		{func(vm *model.VM) { custom("")(vm); vm.CloudInit.MetaData = "a: b: c" }, "cloud_init.meta_data", "line 1"},
		{func(vm *model.VM) { vm.CloudInit.NetworkData = "a: b: c" }, "cloud_init.network_data", "line 1"},
		{
			func(vm *model.VM) { custom("#!/bin/sh")(vm); vm.CloudInit.VendorData, vm.Secrets = "#!/bin/sh", secret },
			"secrets", "brings its own",
		},
		{
			func(vm *model.VM) { custom("#cloud-config\nvendor_data: {enabled: no}")(vm); vm.Secrets = secret }, "secrets",
			"switches off",
		},
		{extra("a: 1\nwrite_files: {path: x}"), "cloud_init.extra", "line 2 of the document: write_files is a mapping"},
		{extra("runcmd: reboot"), "cloud_init.extra", "not a list"},
		{extra("#!/bin/sh\n"), "cloud_init.extra", "only plain cloud-config"},
		{extra(laughs), "cloud_init.extra", "limit"},
		{extra("a: &a [*a]"), "cloud_init.extra", "limit"},
		{
			func(vm *model.VM) { vm.CloudInit.Profile, vm.CloudInit.Firewall = "generic", true }, "cloud_init.firewall",
			"cloud_init.profile",
		},
		{
			func(vm *model.VM) { vm.CloudInit.Profile, vm.CloudInit.User = "rocky", "operator" }, "cloud_init.user",
			"system account",
		},
		{func(vm *model.VM) { vm.CloudInit.User = "backup" }, "cloud_init.user", "system account"},
		{func(vm *model.VM) { vm.CloudInit.Password = "a\x00" }, "cloud_init.password", "NUL"},
		{func(vm *model.VM) { vm.CloudInit.RunCmd = []string{"a", "b\x00"} }, "cloud_init.runcmd", "command 2"},
		{func(vm *model.VM) { vm.Vars = map[string]string{"a-b": "", "a_b": ""} }, "vars.a_b", "PVEFLEET_VAR_A_B"},
		{func(vm *model.VM) { vm.Vars = map[string]string{"a": "\xff"} }, "vars.a", "not UTF-8"},
		{func(vm *model.VM) { vm.Secrets = map[string]model.SecretSource{"a-b": {}} }, "secrets.a-b", "shell variable"},
		{custom(strings.Repeat("x", 16<<20+1)), "cloud_init", "limit is 16 MiB"},
	} {
		t.Run(c.key+" "+c.want, func(t *testing.T) {
			problems := Check(testGuest(c.change).VM)
			if len(problems) != 1 || problems[0].Key != c.key {
				t.Fatalf("got %v", problems)
			}
			contains(t, problems.Error(), c.want)
		})
	}
}

func TestReadSecrets(t *testing.T) {
	t.Setenv("PVEFLEET_TEST_SET", " spaced ")
	t.Setenv("PVEFLEET_TEST_EMPTY", "")
	secrets, problems := ReadSecrets(testGuest(func(vm *model.VM) {
		vm.Secrets = map[string]model.SecretSource{
			"ENV": {Env: "PVEFLEET_TEST_SET"}, "FILE": {File: writeFile(t, "\uFEFFtwo\nlines\r\n")},
			"A": {Env: "PVEFLEET_TEST_EMPTY"}, "B": {File: t.TempDir() + "/absent"}, "C": {File: writeFile(t, "hunter2\x00")},
			"D": {File: writeFile(t, strings.Repeat("x", 8<<20+1))},
		}
	}).VM)
	equal(t, "secrets", secrets, map[string]string{"ENV": " spaced ", "FILE": "two\nlines"})
	equal(t, "problems", len(problems), 4)
	contains(t, problems.Error(), "secrets.A: the environment variable PVEFLEET_TEST_EMPTY", "no such file", "NUL", "limit of 8 MiB")
	equal(t, "a value is shown", strings.Contains(problems.Error(), "hunter2"), false)
}
