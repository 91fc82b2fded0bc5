package live_test

import (
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

func (s *scenarioEnv) wantFirewall(options string, rules ...string) {
	s.Helper()
	h, ref := s.locate("db")
	now := must(h.FirewallOptions(ctx, ref))(s)
	s.wantEqual("enable, policy_in and policy_out", now["enable"]+","+now["policy_in"]+","+now["policy_out"], options)
	listed := sliceutil.Map(must(h.FirewallRules(ctx, ref))(s), proxmox.FirewallRule.String)
	s.wantEqual("the rules", strings.Join(listed, "; "), strings.Join(rules, "; "))
}

func firewall(s *scenarioEnv) {
	s.awaitsBoots = true
	const (
		comment  = `Zoë's # "db" -p udp {x} voilà`
		database = `{ allow = "5432/tcp", from = "198.51.100.0/24", comment = '''` + comment + `''' }`
		stored   = "in ACCEPT tcp 5432 from 198.51.100.0/24"
		theirs   = "in DROP from 198.51.100.77"
	)
	s.wantPrinted(s.expectNoWrites(1, "apply", "--yes", s.fleet(s.spec("db", `firewall.groups = ["absent"]`))),
		"has no security group")

	created := s.applyTwice(s.fleet(s.spec("db", `firewall.policy_in = "reject"`,
		`firewall.rules = [`+database+`, { drop = "8000-8100,25/tcp", direction = "out" }]`)))
	s.wantPrinted(created, "shuts out SSH", "while the datacenter's is off")
	s.wantFirewall("1,REJECT,", stored, "out DROP tcp 8000:8100,25")
	s.wantStored("db", map[string]string{"net0": "firewall=1"})
	h, ref := s.locate("db")
	s.wantEqual("the comment", must(h.FirewallRules(ctx, ref))(s)[0].Comment, "[pvefleet] "+comment+".")
	if _, afterStart, _ := strings.Cut(strings.Join(h.writes, "\n"), "/status/start"); strings.Contains(afterStart, "/firewall/") {
		s.Errorf("the firewall was written after the first start: %v", h.writes)
	}
	s.wantPrinted(s.expect(0, "show", s.name("db")), stored, `"policy_in"`)

	check(s, h.AddFirewallRule(ctx, ref, proxmox.FirewallRule{Type: "in", Action: "DROP", Source: "198.51.100.77", Enabled: true}))
	changed := s.fleet(s.spec("db", `firewall.rules = ["ssh", `+database+`, "icmp"]`))
	s.wantPrinted(s.applyTwice(changed), "firewall rule out DROP tcp 8000:8100,25")
	wanted := []string{theirs, "in ACCEPT SSH", stored, "in ACCEPT icmp"}
	s.wantFirewall("1,,", wanted...)

	digest := func() string { return must(h.FirewallRules(ctx, ref))(s)[0].Digest }
	outdated := digest()
	check(s, h.EnableFirewallRule(ctx, ref, 1, false, outdated))
	s.wantEqual("an old digest is refused", proxmox.Is(h.DeleteFirewallRule(ctx, ref, 0, outdated), proxmox.Stale), true)
	check(s, h.MoveFirewallRule(ctx, ref, 2, 4, digest()))
	check(s, h.SetFirewallOptions(ctx, ref, proxmox.Params{"enable": "0", "policy_out": "DROP"}))
	s.applyTwice(changed)
	s.wantFirewall("1,,DROP", wanted...)

	s.runWithYes("set", s.name("db"), "firewall.policy_in=drop")
	s.runWithYes("rebuild", s.name("db"))
	s.wantFirewall("1,DROP,DROP", wanted...)

	s.wantPrinted(s.applyTwice(s.fleet(s.spec("db"))), "the firewall flag of net0 stays")
	s.wantStored("db", map[string]string{"net0": "firewall=1"})
	s.wantFirewall(",,DROP", theirs)
	s.wantPrinted(s.runWithYes("destroy", s.name("db")), theirs)
}
