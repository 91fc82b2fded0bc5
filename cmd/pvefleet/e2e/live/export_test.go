package live_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"pvefleet/proxmox"
)

// exportAndRemake exports the scenario's fleet, which a plan must then keep. It destroys the VMs, and holds those that
// the export makes in their place to the same hardware. It returns the file's text.
func (s *scenarioEnv) exportAndRemake() string {
	s.Helper()
	file := s.File("exported.toml", "")
	exported := s.expectNoWrites(0, "export", "--fleet", s.id, "--out", file)
	text := string(must(os.ReadFile(file))(s))
	s.wantAllKept(len(exported.VMs), "plan", file)
	hardware := map[string]proxmox.Config{}
	for _, vm := range exported.VMs {
		name := strings.TrimPrefix(vm.Name, s.id+"-")
		hardware[name] = s.portableConfig(name)
	}
	s.runWithYes("destroy", "--fleet", s.id)
	s.runWithYes("apply", file, "--no-wait")
	for name, before := range hardware {
		after := s.portableConfig(name)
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

// exportHandMade takes a VM that has no marker, and things that no key can express, into a fleet.
func exportHandMade(s *scenarioEnv) {
	s.applyAndCheck(s.fleet(s.spec("old", `cloud_init.mode = "native"`, `cloud_init.password = "hunter2-secret"`,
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
