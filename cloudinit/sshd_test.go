package cloudinit

import (
	"testing"

	"pvefleet/model"
)

func TestSSHDNeedsNoRSAKeyAndNoRestart(t *testing.T) {
	usual := []string{"ed25519", "ecdsa"}
	extra := func(document string) func(*model.VM) {
		return func(vm *model.VM) { vm.CloudInit.Extra = []string{document} }
	}
	for name, c := range map[string]struct {
		change   func(*model.VM)
		keyTypes []string
		dropIns  []string
	}{
		"a key": {nil, usual, []string{"PasswordAuthentication no\n"}},
		"only a password": {
			func(vm *model.VM) { vm.CloudInit.SSHKeys, vm.CloudInit.Password = nil, "a long password" },
			usual, []string{"PasswordAuthentication yes\n"},
		},
		"own key types":  {extra("ssh_genkeytypes: [rsa]"), []string{"rsa"}, []string{"PasswordAuthentication no\n"}},
		"own ssh_pwauth": {extra("ssh_pwauth: true"), usual, nil},
		"own drop-in":    {extra("write_files: [{path: " + sshdDropIn + ", content: own}]"), usual, []string{"own"}},
	} {
		config := decode[struct {
			KeyTypes []string      `yaml:"ssh_genkeytypes"`
			Files    []writtenFile `yaml:"write_files"`
		}](t, rendered(t, testGuest(c.change))[userDataFile])
		var dropIns []string
		for _, file := range config.Files {
			if file.Path == sshdDropIn {
				dropIns = append(dropIns, file.Content)
			}
		}
		equal(t, name+": key types", config.KeyTypes, c.keyTypes)
		equal(t, name+": drop-ins", dropIns, c.dropIns)
	}
}

func TestOnlyTheReportPrintsTheHostKeyUnlessAsked(t *testing.T) {
	for extra, want := range map[string]bool{"locale: C": false, "ssh: {emit_keys_to_console: true}": true} {
		guest := testGuest(func(vm *model.VM) { vm.CloudInit.Extra = []string{extra} })
		config := decode[struct{ SSH map[string]bool }](t, rendered(t, guest)[userDataFile])
		equal(t, extra, config.SSH, map[string]bool{"emit_keys_to_console": want})
	}
}
