package catalogue

import (
	"slices"
	"strings"
)

// The firewalls that a profile can have.
const (
	FirewallUFW       = "ufw"
	FirewallFirewalld = "firewalld"
)

// NetworkBackend is what cloud-init translates network-config for.
type NetworkBackend string

// The backends. RHEL 9 and its kin reach NetworkManager through sysconfig files.
const (
	Netplan        NetworkBackend = "netplan"
	Networkd       NetworkBackend = "networkd"
	NetworkManager NetworkBackend = "NetworkManager"
)

// GenericProfile is the profile of an image that nothing is known about.
const GenericProfile = "generic"

// Profile is what differs between distributions at first boot.
type Profile struct {
	Name       string
	User       string // the images' usual user
	AdminGroup string
	Shell      string
	Firewall   string         // empty when no firewall is known to be packaged
	Network    NetworkBackend // empty when unknown
	Docker     string         // the package of Docker Engine; empty when the distribution has none
	// Install is the command that installs a package. It is set where the images come with the guest agent.
	Install string

	// All are empty when the guest has to find out.
	ChronyService string
	ChronyConfig  string
	ChronyDropIns string // the folder that the stock configuration reads, if any
}

var profiles = []Profile{
	{Name: GenericProfile, User: "cloud-user", AdminGroup: "sudo", Shell: "/bin/bash"},
	debianLike("debian").withDocker("docker.io"),
	debianLike("ubuntu").withDocker("docker.io"),
	wheelProfile("fedora", "fedora", FirewallFirewalld, NetworkManager, "").withDocker("moby-engine"),
	wheelProfile("rhel", "cloud-user", FirewallFirewalld, NetworkManager, ""),
	wheelProfile("centos_stream", "cloud-user", FirewallFirewalld, NetworkManager, ""),
	wheelProfile("rocky", "rocky", FirewallFirewalld, NetworkManager, ""),
	wheelProfile("almalinux", "almalinux", FirewallFirewalld, NetworkManager, ""),
	wheelProfile("opensuse", "opensuse", FirewallFirewalld, NetworkManager, "/etc/chrony.d").withDocker("docker").
		withInstall("zypper --non-interactive install"),
	wheelProfile("arch", "arch", FirewallUFW, Networkd, "").withDocker("docker").withInstall("pacman -Sy --noconfirm"),
}

func (p Profile) withDocker(name string) Profile {
	p.Docker = name
	return p
}

func (p Profile) withInstall(command string) Profile {
	p.Install = command
	return p
}

func debianLike(name string) Profile {
	return Profile{
		Name: name, User: name, AdminGroup: "sudo", Shell: "/bin/bash", Firewall: FirewallUFW, Network: Netplan,
		ChronyService: "chrony", ChronyConfig: "/etc/chrony/chrony.conf", ChronyDropIns: "/etc/chrony/conf.d",
	}
}

func wheelProfile(name, user, firewall string, network NetworkBackend, chronyDropIns string) Profile {
	return Profile{
		Name: name, User: user, AdminGroup: "wheel", Shell: "/bin/bash", Firewall: firewall, Network: network,
		ChronyService: "chronyd", ChronyConfig: "/etc/chrony.conf", ChronyDropIns: chronyDropIns,
		Install: "dnf install -y",
	}
}

// Profiles lists every profile, generic first.
func Profiles() []Profile { return slices.Clone(profiles) }

// FindProfile finds a profile by name, in any letter case and with - for _.
func FindProfile(name string) (Profile, bool) {
	name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
	for _, profile := range profiles {
		if profile.Name == name {
			return profile, true
		}
	}
	return Profile{}, false
}
