package cloudinit

import (
	"testing"

	"pvefleet/model"
)

func withExtra(documents ...string) Guest {
	return testGuest(func(vm *model.VM) {
		vm.CloudInit.Packages, vm.CloudInit.RunCmd, vm.CloudInit.Extra = []string{"curl"}, []string{"echo own"}, documents
	})
}

func TestExtraMerges(t *testing.T) {
	guest := withExtra(
		"\uFEFF#cloud-config\r\ntimezone: UTC\r\npackages: [jq]\r\nwrite_files:\r\nusers: [{name: ops, gecos: Ops, groups: [docker]}, {name: ci}]\r\n",
		"timezone: Asia/Tokyo\nssh_pwauth: true\nruncmd: [echo extra]", "# nothing", "")
	config := configOf(t, guest)
	equal(t, "scalars", []any{config.Timezone, config.PasswordLogin}, []any{"Asia/Tokyo", true})
	equal(t, "packages", config.Packages, []string{"curl", "jq"})
	equal(t, "commands", []string{config.RunCmd[3], config.RunCmd[5]}, []string{"echo own", "echo extra"})
	equal(t, "files", config.Files[0].Path, envPath)
	equal(t, "users", len(config.Users), 2)
	equal(t, "joined user", []any{config.Users[0].Gecos, config.Users[0].Groups, config.Users[0].Keys},
		[]any{"Ops", []string{"sudo", "docker"}, []string{testKey}})
}

func TestExtraKeepsItsMeaningInYAML11(t *testing.T) {
	userData := rendered(t, withExtra(`
base: &base {a: yes, b: "yes", c: 0644, d: '0644', e: , f: !!binary aGk=, g: !!str 12, h: 1:30, "on": off, "<<": x}
more: {<<: *base, a: no}
`))[userDataFile]
	const rest = "\n  b: \"yes\"\n  c: 0644\n  d: \"0644\"\n  e: null\n  f: !!binary aGk=\n  g: !!str 12\n  h: 1:30\n  \"on\": off\n  \"<<\": x\n"
	contains(t, userData, "base:\n  a: yes"+rest, "more:\n  a: no"+rest)
}

func FuzzExtra(f *testing.F) {
	for _, seed := range []string{"users: [default, {name: ops}]", "a: &a [1]\nb: *a", "a: &a {<<: *a}", "runcmd: [[a, b]]", "? [a]\n: b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		guest := withExtra(document)
		if len(Check(guest.VM)) > 0 {
			return
		}
		config, yamlErrors := readMapping(rendered(t, guest)[userDataFile])
		equal(t, "faults in the result", yamlErrors, nil)
		equal(t, "first file", child(child(config, "write_files").Content[0], "path").Value, envPath)
	})
}
