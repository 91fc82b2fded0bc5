package live_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pvefleet/proxmox"
)

const (
	repository = "../../../../"
	testdata   = repository + "proxmox/vmconfig/testdata/"
	hookScript = "local:snippets/hook.sh"
)

var mappings = map[string]string{"pci": "gpu", "usb": "dongle", "dir": "share"}

// examples applies each file as it is, but for the hosts, the image, the bridge and what would burden a host.
func examples(s *scenarioEnv) {
	const secret = "not-in-any-file"
	s.Env = append(s.Env, "K3S_TOKEN="+secret)
	flags := []string{"--fleet", s.id, "--set", "memory=1G", "--set", "on_boot=false", "--set", "agent.timeout=30s"}
	// These name their image and bridge.
	own := []string{
		"--set", "image=" + cmp.Or(s.setting("image"), "debian-13"), "--set", "network.bridge=" + s.setting("network.bridge"),
	}
	counts := map[string]int{
		"any-node.toml": 1, "baked.toml": 3, "environments.toml": 4, "pinned.toml": 2, "k3s.toml": 3 + 2*min(len(s.hosts), 3),
		"module-minimal.toml": 1, "module-baseline.toml": 1, "appliance.toml": 1, "installer.toml": 1, "talos.toml": 1,
	}
	// Nothing is fetched from these examples' publishers.
	s.hasImages = true
	packed := []string{"--set", "image=" + s.File(s.id+".raw.xz", asXZ(s, blankDisk))}
	standIns := map[string][]string{
		"appliance.toml": packed, "talos.toml": packed,
		"baked.toml":     packed, // so that its base is this scenario's own, and is removed
		"installer.toml": {"--set", "cdrom.file=" + s.File(s.id+".iso", blankISO)},
	}
	files := must(filepath.Glob(repository + "examples/*.toml"))(s)
	s.wantEqual("examples", len(files), len(counts))
	for _, file := range files {
		name, flags := filepath.Base(file), slices.Concat(flags, standIns[filepath.Base(file)])
		text := string(must(os.ReadFile(file))(s))
		for i, variable := range []string{"first", "second", "third"} {
			if strings.Contains(text, "{vars."+variable+"}") {
				flags = append(flags, "--var", variable+"="+s.hosts[i%len(s.hosts)].name)
			}
		}
		if strings.HasPrefix(name, "module-") {
			flags = slices.Concat(flags, own)
		}
		applied := s.applyAndCheck(file, flags...)
		s.wantEqual("VMs of "+name, len(applied.VMs), counts[name])
		s.wantAllKept(counts[name], slices.Concat([]string{"apply", file, "--yes"}, flags)...)
		var addresses []string
		for _, vm := range applied.VMs {
			s.wantStatus(vm.Name, "running")
			addresses = append(addresses, vm.IPv4...)
			if strings.Contains(fmt.Sprint(applied, s.storedConfig(vm.Name)), secret) {
				s.Errorf("the secret shows for %s", vm.Name)
			}
		}
		if name == "pinned.toml" {
			s.wantEqual("the pinned addresses", addresses, "[192.0.2.20 192.0.2.21]")
		}
		if strings.Contains(s.exportAndRemake(), secret) {
			s.Errorf("the secret is in the export of %s", name)
		}
		s.runWithYes("destroy", "--fleet", s.id)
	}
}

func everyOption(s *scenarioEnv) {
	s.useHost("a login with Sys.Modify, for startup", func(h *host) bool { return h.hasPrivilege("/", "Sys.Modify") })
	s.readBack("every-option")
	s.wantStored("every-option", map[string]string{
		"description": `^Every option, with a "quote", a comma, 100% and ünïcode`, "tags": "every;.*option",
	})
}

func everyRootOption(s *scenarioEnv) {
	s.useRoot()
	s.readBack("every-option-root")
}

func everyPreparedOption(s *scenarioEnv) {
	s.useHost(fmt.Sprint("root@pam on a host with ", hookScript, " and the mappings ", mappings), func(h *host) bool {
		prepared := h.IsRoot() && slices.ContainsFunc(h.volumes("snippets"), func(file proxmox.Volume) bool {
			return file.ID == hookScript
		})
		for kind, id := range mappings {
			prepared = prepared && slices.ContainsFunc(must(h.Mappings(ctx, kind))(s), func(mapping proxmox.Mapping) bool {
				return mapping.ID == id
			})
		}
		return prepared
	})
	s.readBack("every-option-prepared")
}

// readBack applies a file, and holds its VMs to the configs that Proxmox VE 9.2 once stored for them.
func (s *scenarioEnv) readBack(file string) {
	applied := s.applyAndCheck(testdata+file+".toml", "--fleet", s.id,
		"--set", "host="+s.host.name, "--set", "nodes="+s.host.nodes[0])
	for _, vm := range applied.VMs {
		stored := s.storedConfig(vm.Name)
		for line := range strings.Lines(string(must(os.ReadFile(testdata + "read-back/" + vm.Name + ".conf"))(s))) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			if stored[key] == "" {
				s.Errorf("%s has no %s", vm.Name, key)
			}
			for part := range strings.SplitSeq(value, ",") {
				if !hostSpecificValue.MatchString(key+" "+part) && !slices.Contains(strings.Split(stored[key], ","), part) {
					s.Errorf("%s of %s is %q, which lacks %s", key, vm.Name, stored[key], part)
				}
			}
		}
	}
	s.exportAndRemake()
}

// hostSpecificValue matches "KEY PROPERTY" where the value differs from one host or VM to the next.
var hostSpecificValue = regexp.MustCompile(`^vmgenid |^machine pc-q35-|^(scsi|sata|virtio|efidisk|tpmstate)\d+ (\w+:\d+/|size=|ms-cert=)| (uuid|bridge)=|=BC:24:11:`)
