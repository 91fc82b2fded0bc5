package cloudinit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/model"
)

// vmWith is a VM with one key, a known MAC and these further lines of a fleet file.
func vmWith(t *testing.T, lines string) *model.VM {
	t.Helper()
	keys := `cloud_init.ssh_keys = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFs3cL0fN7GmY1u0kq9oXbq0m2m1bJt8W0pJmKcq0v1A"]`
	if strings.Contains(lines, "user_data") {
		keys = ""
	}
	vm, _ := resolved(t, "fleet = 'f'\n[[vm]]\nname = 'web'\nnetwork.mac = 'BC:24:11:00:00:0A'\n"+keys+"\n"+lines, "")
	return vm
}

func filesWith(t *testing.T, lines string) map[string]string {
	t.Helper()
	return rendered(t, Guest{VM: vmWith(t, lines), InstanceID: "id"})
}

func TestNetworkConfigSuitsTheBackend(t *testing.T) {
	const mac = `match: {macaddress: "bc:24:11:00:00:0a"}, dhcp6: false, `
	const dhcp = mac + "dhcp4: true, dhcp-identifier: mac"
	const routed = "network.ipv4 = '198.51.100.7/32'\nnetwork.gateway4 = '203.0.113.1'\n"
	const viaHostRoute = mac + `dhcp4: false, addresses: [198.51.100.7/32],
		routes: [{to: 203.0.113.1/32, via: 0.0.0.0}, {to: 0.0.0.0/0, via: 203.0.113.1}]`
	for lines, want := range map[string]string{
		"image = 'ubuntu-26.04'":                       dhcp,
		"image = 'arch'":                               dhcp + ", set-name: eth0",
		"network.ipv6 = 'none'":                        dhcp + ", accept-ra: false",
		"cloud_init.dns_domain = 'a.test,  b.test'":    dhcp + ", nameservers: {search: [a.test, b.test]}",
		"image = 'rocky-9'\ncloud_init.dns_domain='a'": dhcp,
		routed + "image = 'rocky-9'":                   viaHostRoute,
		routed + "cloud_init.profile = 'generic'":      viaHostRoute,
	} {
		got := decode[struct{ Ethernets map[string]any }](t, filesWith(t, lines)[networkFile]).Ethernets["eth0"]
		equal(t, lines, got, decode[any](t, "{"+want+"}"))
	}
}

// runBootScript runs a script twice, as two boots would, among stand-ins that log their arguments. Absolute paths
// lead into the folder that it returns.
func runBootScript(t *testing.T, script string) (calls, root string) {
	t.Helper()
	root = t.TempDir()
	equal(t, "mkdir", os.MkdirAll(filepath.Join(root, "var/lib/cloud/instance"), 0o700), nil)
	script = strings.NewReplacer("/var/lib/", root+"/var/lib/", "/etc/", root+"/etc/").Replace(script)
	for range 2 {
		out, err := shell(t, root, `mkdir -p etc
systemctl() { echo "systemctl $*"; }
nmcli() {
  case "$*" in
  "-g UUID "*) echo lo ours ;;
  *"show ours") echo BC:24:11:00:00:0A ;;
  *"show lo") ;;
  *) echo "nmcli $*" ;;
  esac
}
`+script)
		equal(t, out, err, nil)
		calls += out
	}
	return calls, root
}

func bootCommands(t *testing.T, lines string) string {
	t.Helper()
	return strings.Join(decode[struct{ BootCmd []string }](t, filesWith(t, lines)[userDataFile]).BootCmd, "\n")
}

func TestNetworkManagerGetsWhatCloudInitDrops(t *testing.T) {
	for lines, want := range map[string]string{
		"network.ipv4 = 'none'\nnetwork.ipv6 = 'auto'": "ipv4.method disabled ipv6.method auto",
		"network.ipv6 = 'none'":                        "ipv6.method disabled",
		"network.disconnected = true\nextra_networks = [{ mac = 'BC:24:11:00:00:0B', ipv4 = 'dhcp' }]": "ipv4.route-metric 2000",
		"cloud_init.dns_domain = 'a.test b.test'":                                                      "ipv4.dns-search a.test,b.test",
		"cloud_init.dns_servers = ['192.0.2.53']":                                                      "ipv4.ignore-auto-dns yes",
	} {
		want = "nmcli connection modify ours " + want + "\nnmcli --wait 30 connection up ours\n"
		calls, _ := runBootScript(t, bootCommands(t, "image = 'rocky-10'\n"+lines))
		equal(t, lines, calls, want)
		custom := filesWith(t, "image = 'rocky-10'\ncloud_init.user_data = '#!/bin/sh'\n"+lines)
		calls, _ = runBootScript(t, custom[vendorDataFile])
		equal(t, lines+" in mode custom", calls, want)
		if strings.Contains(bootCommands(t, "image = 'debian-13'\n"+lines), "nmcli") {
			t.Errorf("%s: netplan needs no script", lines)
		}
	}
}

func TestNetworkdGetsWhatCloudInitDrops(t *testing.T) {
	calls, root := runBootScript(t, bootCommands(t, "image = 'arch'\ncloud_init.dns_domain = 'a.test b.test'"))
	equal(t, "calls", calls, "systemctl try-restart systemd-networkd\n")
	dropIn, err := os.ReadFile(filepath.Join(root, "etc/systemd/network/10-cloud-init-eth0.network.d/pvefleet.conf"))
	equal(t, "reading", err, nil)
	equal(t, "drop-in", string(dropIn), "[DHCPv4]\nClientIdentifier=mac\n[Network]\nDomains=a.test b.test\n")
}

func TestIgnitionGetsWhatAfterburnReads(t *testing.T) {
	files := filesWith(t, `cloud_init.user_data = '{"ignition": {"version": "3.4.0"}}'
cloud_init.dns_servers = ["192.0.2.53"]
network.ipv4 = "192.0.2.10/24"
network.gateway4 = "192.0.2.1"
network.ipv6 = "dhcp"`)
	equal(t, "vendor-data", files[vendorDataFile], "{}\n")
	equal(t, "network-config", decode[any](t, files[networkFile]), decode[any](t, `
version: 1
config:
  - {type: physical, name: eth0, mac_address: "bc:24:11:00:00:0a",
     subnets: [{type: static, address: 192.0.2.10/24, gateway: 192.0.2.1}, {type: dhcp6}]}
  - {type: nameserver, address: [192.0.2.53]}`))
}

func TestChronyWorksWithoutAFileInEtc(t *testing.T) {
	for _, profile := range []string{"opensuse", "generic"} {
		script := chronyScript(profileOf(vmWith(t, "cloud_init.profile = '"+profile+"'")))
		calls, root := runBootScript(t, "set -e\n"+script)
		contains(t, calls, "systemctl restart chronyd")
		dropIn, _ := os.ReadFile(filepath.Join(root, "etc/chrony.d/makestep.conf"))
		equal(t, profile, string(dropIn), makeStep+"\n")
		_, err := os.Stat(filepath.Join(root, "etc/chrony.conf"))
		equal(t, "a file in /etc would hide the distribution's", os.IsNotExist(err), true)
	}
}

func TestLoginsInExtraTakeEffect(t *testing.T) {
	type logins struct {
		User  *guestUser
		Users []any
	}
	for lines, wantDefault := range map[string]string{
		"cloud_init.extra = 'users: [default]'":                          "debian",
		"cloud_init.extra = 'user: {name: debian, gecos: D}'":            "debian",
		"cloud_init.extra = 'users: [default]'\ncloud_init.user = 'ops'": "",
		"cloud_init.extra = 'password: x'\ncloud_init.user = 'ops'":      "ops",
		"cloud_init.extra = 'ssh_authorized_keys: [k]'":                  "debian",
		"cloud_init.extra = 'timezone: UTC'":                             "",
	} {
		user := decode[logins](t, filesWith(t, "cloud_init.password = 'secret'\n"+lines)[userDataFile]).User
		if user == nil {
			equal(t, lines, "", wantDefault)
			continue
		}
		equal(t, lines, []any{user.Name, user.Locked, user.Hash != ""}, []any{wantDefault, false, true})
	}

	for lines, want := range map[string]guestUser{
		"cloud_init.extra = 'users: [{name: debian, hashed_passwd: h}]'":                                  {Hash: "h"},
		"cloud_init.extra = 'users: [{name: debian, hashed_passwd: h, lock_passwd: true}]'":               {Hash: "h", Locked: true},
		"cloud_init.extra = 'users: [{name: debian, plain_text_passwd: p}]'\ncloud_init.password = 'old'": {},
	} {
		user := decode[cloudConfig](t, filesWith(t, lines)[userDataFile]).Users[0]
		equal(t, lines, guestUser{Hash: user.Hash, Locked: user.Locked}, want)
	}
}

func TestWarnings(t *testing.T) {
	const twoDisks = "extra_disks = [{ size = '1G' }]\n"
	const format = "cloud_init.runcmd = ['true', 'mkfs.ext4 /dev/sdb1']\n"
	for lines, want := range map[string]string{
		twoDisks + format: "command 2: /dev/sdb can be another disk on each boot; " +
			"scsi1 is always /dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-scsi1",
		format: "",
		twoDisks + format + "disk.interface = 'virtio'":                                "",
		twoDisks + `cloud_init.extra = "a: 1\nmounts: [[/dev/sdb, /srv]]"`:             "line 2 of the document: /dev/sdb",
		`cloud_init.user_data = "#cloud-config\n\nhostname: ${hostname}"`:              "line 3 of the document: nothing fills in ${hostname}",
		`cloud_init.user_data = "#cloud-config\nruncmd:\n- echo ${HOME}"`:              "",
		`cloud_init.user_data = "#cloud-config\nwrite_files:\n- content: ${HOME}"`:     "",
		`cloud_init.user_data = "#cloud-config\npassword: a${secret}"`:                 "",
		`cloud_init.user_data = "#!/bin/sh\nhostname: ${hostname}"`:                    "",
		"cloud_init.mode = 'native'\nnetwork.ipv6 = 'none'":                            "network.ipv6: mode native cannot",
		"cloud_init.user_data = '{\"ignition\": {}}'\nsecrets.KEY = { env = \"KEY\" }": "which Ignition does not run",
	} {
		got := strings.Join(Warnings(vmWith(t, lines)), "\n")
		if want == "" {
			equal(t, lines, got, "")
		}
		contains(t, got, want)
	}
}
