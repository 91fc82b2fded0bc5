package setup

import (
	"cmp"
	"path/filepath"
	"strings"

	"pvefleet/model"
	"pvefleet/model/config"
)

const emptyList = "[]"

// SSHKeysOf returns the keys and key files that a layer lists, and whether it sets the list at all.
func SSHKeysOf(layer model.Layer) (entries []string, set bool) {
	text, set := layer.Text(model.SSHKeysKey)
	if !set || text == emptyList {
		return nil, set
	}
	return strings.Split(text, "\n"), true
}

// NeedsSSHKeys reports whether set-up should propose keys, because nobody could log in to the host's VMs.
func NeedsSSHKeys(saved *model.Config, host model.Host) bool {
	return !host.ReadOnly && !setsGuestLogin(saved.Defaults) && !setsGuestLogin(host.Defaults)
}

func setsGuestLogin(layer model.Layer) bool {
	_, hasKeys := layer.Text(model.SSHKeysKey)
	_, hasPassword := layer.Text(model.PasswordKey)
	return hasKeys || hasPassword
}

// SaveSSHKeys changes the keys in the config's [defaults] from before to after.
// A key that another run has added or removed meanwhile stays added or removed.
func SaveSSHKeys(path string, before, after []string) error {
	at := model.Position{File: "your SSH keys", Dir: filepath.Dir(path)}
	// Any fault of the old keys was reported when the config was read.
	was, _ := model.Layer{}.With(model.SSHKeysKey, strings.Join(before, "\n"), at)
	wanted, problems := model.Layer{}.With(model.SSHKeysKey, cmp.Or(strings.Join(after, "\n"), emptyList), at)
	if len(problems) > 0 {
		return problems
	}
	return config.SaveDefaults(path, was, wanted)
}
