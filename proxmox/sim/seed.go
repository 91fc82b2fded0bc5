package sim

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// seed is what a guest reads from its NoCloud disk.
type seed struct {
	userData struct {
		Packages   []yaml.Node
		RunCmd     []yaml.Node
		PowerState struct{ Mode, Delay string } `yaml:"power_state"`
	}
	network struct {
		Ethernets map[string]seedNIC
	}
	reportTag string // set where a boot hook starts pvefleet's report script
	updateTag string // set where the hook updates a guest that has booted, and keeps its first boot from repeating

	requiredPackages []string // the arguments of the report script
	onlyAgentMayFail bool     // and its setting of that name
}

type seedNIC struct {
	Match     struct{ MACAddress string }
	Addresses []string
	DHCP4     bool
	Routes    []struct{ Via string }
}

const (
	isoSector      = 2048
	isoLabelOffset = 16*isoSector + 40
)

var (
	reportTagLine       = regexp.MustCompile(`(?m)^tag='(.+)'$`)
	reportArgumentsLine = regexp.MustCompile(`(?m)^set --(.*)$`)
)

// seedImage finds the disk labelled cidata.
func (h *Host) seedImage(g *guest) *image {
	for _, key := range g.config.driveKeys() {
		v := h.existingVolume(g.node, parseDrive(g.config[key])["file"])
		if v == nil || v.data == nil || len(v.data.start) < isoLabelOffset {
			continue
		}
		if bytes.HasPrefix(v.data.start[isoLabelOffset:], []byte("cidata")) {
			return v.data
		}
	}
	return nil
}

// readSeed tells the documents by how they begin. Each starts a sector, and zeros fill its last one.
func readSeed(disk *image) *seed {
	s := &seed{}
	if disk == nil {
		return s
	}
	for at := 0; at < len(disk.start); at += isoSector {
		document, _, _ := bytes.Cut(disk.start[at:], []byte{0})
		switch {
		case bytes.HasPrefix(document, []byte("#cloud-config\n")):
			_ = yaml.Unmarshal(document, &s.userData) // a guest boots whatever its seed holds
		case bytes.HasPrefix(document, []byte("version:")):
			_ = yaml.Unmarshal(document, &s.network)
		case bytes.HasPrefix(document, []byte("#cloud-boothook\n")):
			for _, match := range reportTagLine.FindAllSubmatch(document, 2) { // an update's comes first
				s.updateTag, s.reportTag = s.reportTag, string(match[1])
			}
			if match := reportArgumentsLine.FindSubmatch(document); match != nil {
				s.requiredPackages = strings.Fields(strings.ReplaceAll(string(match[1]), "'", ""))
			}
			s.onlyAgentMayFail = bytes.Contains(document, []byte("\nonly_agent_may_fail=yes\n"))
		}
	}
	return s
}

func (s *seed) nic(mac string) (seedNIC, bool) {
	for _, nic := range s.network.Ethernets {
		if strings.EqualFold(nic.Match.MACAddress, mac) {
			return nic, true
		}
	}
	return seedNIC{}, false
}

// words gives each entry of a list as one text, be it a text or a list of words.
func words(entries []yaml.Node) []string {
	var texts []string
	for _, entry := range entries {
		parts := []string{entry.Value}
		for _, word := range entry.Content {
			parts = append(parts, word.Value)
		}
		texts = append(texts, strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " "))
	}
	return texts
}
