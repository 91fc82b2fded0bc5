package live_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"pvefleet/proxmox"
)

// exportAndRemake exports the scenario's fleet, which a plan must then keep. It destroys the VMs, and holds those that
// the export makes in their place to the same hardware. It returns the file's text. The templates that it is given are
// made first, in a run of their own.
func (s *scenarioEnv) exportAndRemake(templates ...string) string {
	s.Helper()
	file := s.File("exported.toml", "")
	exported := s.expectNoWrites(0, "export", "--fleet", s.id, "--out", file)
	text := string(must(os.ReadFile(file))(s))
	s.wantAllKept(len(exported.VMs), "plan", file)
	hardware := map[string]proxmox.Config{}
	for _, vm := range exported.VMs {
		name := strings.TrimPrefix(vm.Name, s.id+"-")
		hardware[name] = s.portableVM(name)
	}
	s.runWithYes("destroy", "--fleet", s.id)
	for _, template := range templates {
		s.runWithYes("apply", file, "--only", s.name(template))
	}
	s.runWithYes("apply", file)
	for name, before := range hardware {
		after := s.portableVM(name)
		both := maps.Clone(before)
		maps.Copy(both, after)
		for key := range both {
			if before[key] != after[key] {
				s.Errorf("%s of %s was %q, and from the export is %q", key, name, before[key], after[key])
			}
		}
	}
	if s.Failed() {
		s.Log(text)
	}
	return text
}

// madeUp matches what each new VM gets anew: the names of its volumes, its UUID and its MACs.
var madeUp = regexp.MustCompile(`(\d+/)?(vm|base)-\d+-(disk-\d+)?|uuid=[-\w]+|=(BC:24:11|02):[:\w]+`)

// portableConfig is a VM's config without what is made up for it, and with its properties in order.
func (s *scenarioEnv) portableConfig(name string) proxmox.Config {
	config := s.storedConfig(name)
	// The description holds the marker, and a password is never exported.
	for _, key := range []string{"description", "digest", "meta", "vmgenid", "cipassword"} {
		delete(config, key)
	}
	for key, value := range config {
		properties := strings.Split(madeUp.ReplaceAllString(value, ""), ",")
		slices.Sort(properties)
		config[key] = strings.Join(properties, ",")
	}
	return config
}

// portableVM adds the VM's firewall, HA and backup jobs to its portableConfig.
func (s *scenarioEnv) portableVM(name string) proxmox.Config {
	config := s.portableConfig(name)
	h, ref := s.locate(name)
	for option, value := range must(h.FirewallOptions(ctx, ref))(s) {
		config["firewall option "+option] = value
	}
	delete(config, "firewall option digest")
	for _, rule := range must(h.FirewallRules(ctx, ref))(s) {
		config["firewall rules"] += rule.String() + " #" + rule.Comment + "; "
	}
	for _, job := range must(h.BackupJobs(ctx))(s) {
		if slices.Contains(job.VMIDs, ref.VMID) {
			config["backup jobs"] += job.ID + " "
		}
	}
	config["ha"] = strings.Join(s.haWords(name), " ")
	return config
}

// exportAttached remakes VMs with their firewalls and HA.
func exportAttached(s *scenarioEnv) {
	onShared := s.useClusterWith("Sys.Console")
	s.applyTwice(s.fleet(
		s.spec("db-{n}", onShared, "count = 2", "started = false", "ha.max_restart = 3"),
		s.spec("dns", onShared, "started = false", fmt.Sprintf("ha.nodes = [%q, %q]", s.host.nodes[0], s.host.nodes[1])),
		s.spec("web", "started = false", "extra_networks = [{ firewall = false }]",
			`firewall = { policy_in = "reject", dhcp = false, rules = ["SSH", `+
				`{ allow = "80,8000-8100/tcp", from = "198.51.100.0/24", comment = "web", log = "info" }, `+
				`{ drop = "udp", direction = "out", source_port = "53", interface = "net0", enabled = false }] }`)))
	if text := s.exportAndRemake(); strings.Contains(text, "# - ") {
		s.Errorf("something is named as left out:\n%s", text)
	}
	s.wantHA("db-2", "stopped 3")
	s.wantHA("dns", "stopped "+s.host.nodes[0]+" "+s.host.nodes[1])
}

// exportAttachedByHand adopts a VM whose firewall and backup jobs someone else has set up.
func exportAttachedByHand(s *scenarioEnv) {
	s.useRoot()
	s.applyTwice(s.fleet(s.spec("old", `image = "none"`, "started = false")))
	h, ref := s.locate("old")
	check(s, h.SetConfig(ctx, ref, proxmox.Params{"delete": "description,tags"}))
	check(s, h.SetFirewallOptions(ctx, ref, proxmox.Params{"enable": "1", "policy_out": "DROP", "ipfilter": "1"}))
	for _, rule := range []proxmox.FirewallRule{
		{Type: "in", Action: "ACCEPT", Protocol: "tcp", DestPort: "443", Comment: "shop", Enabled: true},
		{Type: "in", Action: "ACCEPT", Protocol: "icmp", ICMPType: "echo-request", Enabled: true},
	} {
		check(s, h.AddFirewallRule(ctx, ref, rule))
	}
	s.addBackupJob(s.name("a"), "old")
	s.addBackupJob(s.name("b"), "old")
	before := s.portableVM("old")

	file := s.File("exported.toml", "")
	s.expectNoWrites(0, "export", h.name+"/"+s.name("old"), "--fleet", s.id, "--out", file)
	text := string(must(os.ReadFile(file))(s))
	s.runWithYes("adopt", file)
	for _, line := range []string{
		`#.*firewall option ipfilter.*in ACCEPT icmp.*backup job ` + s.name("b"), `backup_job = "` + s.name("a"),
		`firewall.policy_out = "drop"`, `.*allow = "443/tcp", comment = "shop"`, `cloud_init.mode = "none"`,
	} {
		if !regexp.MustCompile(`(?m)^` + line).MatchString(text) {
			s.Errorf("no line matches %s:\n%s", line, text)
		}
	}
	s.wantAllKept(1, "plan", file)
	before["tags"] = "pvefleet"
	s.wantEqual("the adopted VM", s.portableVM("old"), before)
}

// exportClones remakes clones that have a disk from their template, with and without one of their own.
func exportClones(s *scenarioEnv) {
	fromBase := fmt.Sprintf("clone.name = %q\nstarted = false", s.name("base"))
	base := s.spec("base", "template = true", `extra_disks = ["1G"]`)
	s.applyTwice(s.fleet(base))
	s.applyTwice(s.fleet(base,
		s.spec("plain", fromBase),
		s.spec("more", fromBase, `extra_disks = [{ size = "2G", interface = "scsi2" }]`)))
	file := s.File("plain.toml", "")
	s.expectNoWrites(0, "export", s.name("plain"), "--out", file)
	if text := must(os.ReadFile(file))(s); !regexp.MustCompile(`extra_disks = .*"1G"`).Match(text) {
		s.Errorf("the inherited disk is not in the file:\n%s", text)
	}
	if text := s.exportAndRemake("base"); strings.Contains(text, "# - ") {
		s.Errorf("something is named as left out:\n%s", text)
	}
	s.runWithYes("rebuild", s.name("more"))
	s.wantStored("more", map[string]string{"scsi1": "size=1G", "scsi2": "size=2G"})
}

// exportHandMade takes a VM that has no marker, and things that no key can express, into a fleet.
func exportHandMade(s *scenarioEnv) {
	s.applyTwice(s.fleet(s.spec("old", `cloud_init.mode = "native"`, `cloud_init.password = "hunter2-secret"`,
		"cpu = 3", `extra_disks = ["1G"]`, "started = false")))
	h, ref := s.locate("old")
	disk := s.storedConfig("old")["scsi1"] + ",wwn=0x5000c500a1b2c3d4"
	check(s, h.SetConfig(ctx, ref, proxmox.Params{
		"description": "root password: hunter2", "tags": "homelab", "localtime": "1", "scsi1": disk,
	}))
	before := s.portableConfig("old")

	file := s.File("exported.toml", "")
	s.expectNoWrites(0, "export", s.name("old"), "--fleet", s.id, "--out", file)
	text := string(must(os.ReadFile(file))(s))
	adopted := s.runWithYes("adopt", file)
	for _, named := range []string{"localtime", "wwn of scsi1", "cloud_init.password", "image is unknown", "description"} {
		if !regexp.MustCompile(`(?m)^#.*` + named).MatchString(text) {
			s.Errorf("no comment names %s:\n%s", named, text)
		}
	}
	if strings.Contains(text, "hunter2") || strings.Contains(text, "$6$") {
		s.Errorf("a secret is in the file:\n%s", text)
	}
	s.wantEqual("adopted VMs", len(adopted.VMs), 1)
	s.wantAllKept(1, "plan", file)
	before["tags"] = "homelab;pvefleet"
	s.wantEqual("the adopted VM", s.portableConfig("old"), before)
	s.wantStored("old", map[string]string{"description": "^root password: hunter2"})
}
