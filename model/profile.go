package model

import (
	"slices"
	"strings"
)

// The firewalls that a profile can have.
const (
	FirewallUFW       = "ufw"
	FirewallFirewalld = "firewalld"
)

// GenericProfile is the profile of an image that nothing is known about.
const GenericProfile = "generic"

// Profile is what differs between distributions at first boot.
type Profile struct {
	Name       string
	User       string // the images' usual user
	AdminGroup string
	Shell      string
	Firewall   string // empty when no firewall is known to be packaged

	// Both are empty when the guest has to find out.
	ChronyService string
	ChronyConfig  string // a drop-in where the stock configuration reads one, else the main file
}

var profiles = []Profile{
	{Name: GenericProfile, User: "cloud-user", AdminGroup: "sudo", Shell: "/bin/bash"},
	debianLike("debian"),
	debianLike("ubuntu"),
	wheelProfile("fedora", "fedora", FirewallFirewalld, "/etc/chrony.conf"),
	wheelProfile("rhel", "cloud-user", FirewallFirewalld, "/etc/chrony.conf"),
	wheelProfile("centos_stream", "cloud-user", FirewallFirewalld, "/etc/chrony.conf"),
	wheelProfile("rocky", "rocky", FirewallFirewalld, "/etc/chrony.conf"),
	wheelProfile("almalinux", "almalinux", FirewallFirewalld, "/etc/chrony.conf"),
	wheelProfile("opensuse", "opensuse", FirewallFirewalld, "/etc/chrony.d/makestep.conf"),
	wheelProfile("arch", "arch", FirewallUFW, "/etc/chrony.conf"),
}

func debianLike(name string) Profile {
	return Profile{
		Name: name, User: name, AdminGroup: "sudo", Shell: "/bin/bash", Firewall: FirewallUFW,
		ChronyService: "chrony", ChronyConfig: "/etc/chrony/conf.d/makestep.conf",
	}
}

func wheelProfile(name, user, firewall, chronyConfig string) Profile {
	return Profile{
		Name: name, User: user, AdminGroup: "wheel", Shell: "/bin/bash", Firewall: firewall,
		ChronyService: "chronyd", ChronyConfig: chronyConfig,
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
