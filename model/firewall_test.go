package model_test

import "testing"

func TestBadFirewallRulesAreRefused(t *testing.T) {
	for rule, want := range map[string]struct{ cell, words string }{
		`allow = "22"`:        {".allow", "not a service"},
		`allow = "70000/tcp"`: {".allow", "not a port"},
		`allow = "90-80/tcp"`: {".allow", "not a port"},
		`allow = "1-2,3-4,5-6,7-8,9-10,11-12,13-14,15-16/tcp"`: {".allow", "15 ports"},
		`allow = "SSH", drop = "all"`:                          {".drop", "one of allow"},
		`from = "192.0.2.1"`:                                   {"", "does not say"},
		`allow = "all", from = "192.0.2.0/33"`:                 {".from", "not an address"},
		`allow = "all", from = "192.0.2.1 -p udp"`:             {".from", "not an address"},
		`allow = "all", from = "192.0.2.1,2001:db8::1"`:        {".from", "not both"},
		`allow = "icmp", source_port = "53"`:                   {".source_port", "has ports"},
		`allow = "all", comment = "a\nIN ACCEPT"`:              {".comment", "one line"},
	} {
		web("firewall.rules = [{ "+rule+" }]").refused(t, "firewall.rules[0]"+want.cell, want.words)
	}
}
