package cloudinit

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
)

// sshdDropIn is where cloud-init puts ssh_pwauth, on a guest whose sshd reads that folder.
const sshdDropIn = "/etc/ssh/sshd_config.d/50-cloud-init.conf"

// settleSSHD spares the first boot an RSA key, a second listing of the host key and a restart of sshd. config has the
// extras merged in, and what they say of these stands.
func settleSSHD(config *yaml.Node, passwordLogin bool) {
	if child(config, "ssh_genkeytypes") == nil && child(config, "ssh_keys") == nil {
		// ECDSA is for guests and clients in FIPS mode, which have no Ed25519.
		mapping{config}.add("ssh_genkeytypes", texts([]string{"ed25519", "ecdsa"}))
	}
	if child(config, "ssh") == nil { // the report prints the key
		mapping{config}.add("ssh", newMapping().add("emit_keys_to_console", boolean(false)).Node)
	}
	files := child(config, "write_files") // there is always the file of variables
	isDropIn := func(file *yaml.Node) bool { return pathOf(file) == sshdDropIn }
	if isFromUser(child(config, "ssh_pwauth")) || slices.ContainsFunc(files.Content, isDropIn) {
		return
	}
	// Files are written before sshd starts. cloud-init restarts it later only if this one says something else.
	answer := "no"
	if passwordLogin {
		answer = "yes"
	}
	dropIn := writeFiles([]model.GuestFile{
		{Path: sshdDropIn, Permissions: "0600", Content: "PasswordAuthentication " + answer + "\n"},
	})
	files.Content = append(files.Content, dropIn.Content...)
}
