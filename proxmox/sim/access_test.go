package sim_test

import (
	"testing"
	"time"

	"pvefleet/proxmox/sim"
)

func TestSettingUpAFreshHost(t *testing.T) {
	for version, agentPrivilege := range map[string][2]string{
		"8.4.1": {"VM.Monitor", "VM.GuestAgent.Audit"},
		"9.0.3": {"VM.GuestAgent.Audit", "VM.Monitor"},
	} {
		t.Run(version, func(t *testing.T) {
			c := start(t, sim.HostOptions{Name: "pve1", Version: version, Fresh: true})
			root := c.login("root@pam", c.host.RootPassword)
			contains(t, root.ok("GET /storage/local"), "import", version != "8.4.1")
			equal(t, root.call("POST /access/roles", "roleid", "Fleet", "privs", agentPrivilege[1]).Status, 400)
			root.ok("POST /access/roles", "roleid", "Fleet", "privs", "VM.Allocate,"+agentPrivilege[0])
			root.ok("PUT /access/roles/Fleet", "privs", "Datastore.Audit", "append", "1")
			root.ok("POST /access/users", "userid", "ops@pve")
			root.expect("already exists", "POST /access/users", "userid", "ops@pve")
			root.ok("POST /storage", "storage", "imports", "type", "dir", "path", "/var/lib/imports", "content", "import")
			token := c.withToken("ops@pve!fleet", root.ok("POST /access/users/ops@pve/token/fleet").field("value"))

			root.ok("PUT /access/acl", "path", "/", "roles", "Fleet", "users", "ops@pve")
			equal(t, token.ok("GET /access/permissions").String(), `{"data":{}}`)
			root.ok("PUT /access/acl", "path", "/", "roles", "Fleet", "tokens", "ops@pve!fleet")
			contains(t, token.ok("GET /nodes/pve1/storage", "content", "import"), "imports", true)
			token.expect("OK", create, "vmid", "100")
			token.expect("No QEMU guest agent configured", "GET "+vm100+"/agent/network-get-interfaces")

			root.ok("DELETE /access/users/ops@pve/token/fleet")
			equal(t, token.call("GET /version").Status, 401)
			contains(t, root.ok("GET /access/acl"), "ops@pve!fleet", false)
		})
	}
}

func TestADeeperGrantReplacesThoseAbove(t *testing.T) {
	c := single(t)
	c.host.AddPool("lab")
	c.host.AddVM(sim.VM{VMID: 100})
	c.host.AddVM(sim.VM{VMID: 101, Pool: "lab"})
	token := c.withToken("ops@pve!t", c.host.AddToken("ops@pve!t", sim.ACL{
		"/":         {"VM.Audit"},
		"/vms/100":  {"VM.Clone"},
		"/pool/lab": {"VM.Migrate"},
	}))
	equal(t, token.ok("GET /access/permissions", "path", "/vms/100").String(), `{"data":{"/vms/100":{"VM.Clone":1}}}`)
	equal(
		t,
		token.ok("GET /access/permissions", "path", "/vms/101").String(),
		`{"data":{"/vms/101":{"VM.Audit":1,"VM.Migrate":0}}}`,
	)
}

func TestLoggingInWithASecondFactor(t *testing.T) {
	const secret = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
	equal(t, sim.TOTPCode(secret, time.Unix(59, 0)), "287082") // RFC 6238, appendix B
	c := single(t)
	c.host.AddUser(sim.User{ID: "ops@pve", Password: "ab[c&d%e", TOTPSecret: secret})
	first := c.ok("POST /access/ticket", "username", "ops@pve", "password", "ab[c&d%e")
	contains(t, first, `"NeedTFA":1`, true)
	equal(t, c.withTicket(first).call("GET /version").Status, 401)
	answerWith := func(code string) answer {
		return c.call(
			"POST /access/ticket",
			"username",
			"ops@pve",
			"tfa-challenge",
			first.field("ticket"),
			"password",
			"totp:"+code,
		)
	}
	equal(t, answerWith("wrong").Status, 401)
	user := c.withTicket(answerWith(sim.TOTPCode(secret, time.Now())))
	user.ok("GET /version")
	c.host.ExpireTickets()
	equal(t, user.call("GET /version").Status, 401)
}

func TestMappedDevices(t *testing.T) {
	c := start(t, sim.HostOptions{Name: "lab", Nodes: []string{"pve1", "pve2"}})
	c.host.AddMapping("pci", "gpu", "pve2")
	contains(t, c.ok("GET /cluster/mapping/pci"), "node=pve2", true)
	c.expect("OK", create, "vmid", "100", "hostpci0", "mapping=gpu")
	c.expect("PCI device mapping not found for 'gpu'", "POST "+vm100+"/status/start")
	limited := c.withToken("ops@pve!t", c.host.AddToken("ops@pve!t", sim.ACL{"/vms": {"PVEVMAdmin"}}))
	limited.expect("/mapping/pci/gpu, Mapping.Use", create, "vmid", "101", "hostpci0", "mapping=gpu")
}
