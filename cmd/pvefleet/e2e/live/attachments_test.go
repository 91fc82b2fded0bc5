package live_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/setup"
	"pvefleet/proxmox/sim"
)

// setUpCommands are the lines that set-up proposes for a new host of this one's version, with a backup job.
func (s *scenarioEnv) setUpCommands(extras ...setup.Extra) []string {
	version := must(s.host.Version(ctx))(s).Text
	world := must(sim.Start(sim.Options{Hosts: []sim.HostOptions{{Name: "new", Version: version}}}))(s)
	defer world.Close()
	fresh := world.Host("new")
	fresh.AddBackupJob("nightly")
	draft := must(setup.DraftForAddress(&model.Config{}, fresh.URL))(s)
	draft.SetTrust(fresh.Fingerprint, "", false)
	draft.Extras = extras
	plan := must(setup.PlanAsAdmin(ctx, draft, setup.AdminLogin{User: setup.DefaultAdmin, Password: fresh.RootPassword}))(s)
	defer plan.Close()
	return sliceutil.Map(plan.Changes, func(change setup.Change) string { return change.Command })
}

// grantAsSetUp gives a user what such lines grant, in roles of the scenario's own.
func (s *scenarioEnv) grantAsSetUp(user string, commands []string) {
	for _, command := range commands {
		words := strings.Fields(command)
		switch {
		case strings.HasPrefix(command, "pveum role add "):
			role := s.name(words[3])
			s.call(http.MethodPost, "/access/roles", proxmox.Params{"roleid": role, "privs": words[5]})
			s.Cleanup(func() { s.call(http.MethodDelete, proxmox.Path("access", "roles", role), nil) })
		case strings.HasPrefix(command, "pveum acl modify "):
			params := proxmox.Params{"path": words[3], "roles": s.name(words[5]), "users": user}
			if slices.Contains(words, "--propagate") {
				params["propagate"] = words[len(words)-1]
			}
			s.call(http.MethodPut, "/access/acl", params)
		}
	}
}

func (s *scenarioEnv) call(method, path string, params proxmox.Params) {
	s.Helper()
	check(s, s.host.Call(ctx, method, path, params, nil))
}

// useNewUser has the program log in with the token of a new user, who has no rights yet, until the scenario ends.
func (s *scenarioEnv) useNewUser() (user string) {
	user = s.id + "@pve"
	s.call(http.MethodPost, "/access/users",
		proxmox.Params{"userid": user, "expire": fmt.Sprint(time.Now().Add(time.Hour).Unix())})
	var token struct{ Value string }
	check(s, s.host.Call(ctx, http.MethodPost, proxmox.Path("access", "users", user, "token", "live"),
		proxmox.Params{"privsep": "0"}, &token))
	limited, asRoot := s.host.entry, s.Program
	limited.Username, limited.TokenID, limited.Secret = "", user+"!live", hostconfig.Credential{Value: token.Value}
	s.Program = s.programFor(limited)
	s.Cleanup(func() {
		s.Program = asRoot
		s.call(http.MethodDelete, proxmox.Path("access", "users", user), nil)
	})
	return user
}

// allAttachments takes a VM with all three through its life, with no more rights than set-up grants.
func allAttachments(s *scenarioEnv) {
	s.awaitsBoots = true
	s.useHost("a cluster that root@pam logs in to", func(h *host) bool { return h.IsRoot() && len(h.nodes) > 1 })
	onShared := s.onSharedStorage()
	anchor := s.spec("anchor", "started = false", `cloud_init.mode = "native"`)
	s.applyAndCheck(s.fleet(anchor))
	job := s.name("nightly")
	s.addBackupJob(job, "anchor")

	user := s.useNewUser()
	usual := s.setUpCommands()
	s.grantAsSetUp(user, usual)
	// Only a running HA manager stops a VM that it looks after, so the VM is ignored by it.
	nodes := s.host.nodes[:2]
	attached := fmt.Sprintf("backup_job = %q\nha = { state = 'ignored', nodes = [%q, %q] }", job, nodes[0], nodes[1])
	db := func(lines ...string) string {
		return s.fleet(anchor, s.spec("db", append(lines, onShared, `cloud_init.mode = "native"`, "agent = true")...))
	}
	first := db(attached, `firewall.rules = ["22/tcp"]`)
	s.wantPrinted(s.expectNoWrites(1, "apply", "--yes", first),
		"lacks Sys.Console on /", "--allow ha", "lacks Sys.Modify on /", "Datastore.Allocate on /storage/local")

	broad := s.setUpCommands(setup.ExtraHA, setup.ExtraBackupJobs)
	s.grantAsSetUp(user, slices.DeleteFunc(broad, func(command string) bool { return slices.Contains(usual, command) }))
	wantAttached := func(rule string) {
		s.Helper()
		s.wantFirewall("1,,", rule)
		s.wantHA("db", "ignored "+strings.Join(nodes, " "))
		s.wantJobGuests(job, "anchor", "db")
		s.wantStatus("db", "running")
	}
	s.applyTwice(first)
	wantAttached("in ACCEPT tcp 22")

	s.runWithYes("wait", s.name("db"))
	const newAddress = `network.ipv4 = "198.51.100.241/24"`
	s.applyTwice(db(attached, newAddress, `firewall.rules = ["SSH"]`), "--reboot")
	s.wantStored("db", map[string]string{"ipconfig0": "198.51.100.241"})
	wantAttached("in ACCEPT SSH")
	s.runWithYes("rebuild", s.name("db"), "--set", "agent=true")
	wantAttached("in ACCEPT SSH")

	s.runWithYes("set", s.name("db"), "backup_job=", "ha=false", "firewall=false")
	s.wantFirewall(",,")
	s.wantHA("db", "none")
	s.wantJobGuests(job, "anchor")

	s.applyTwice(db(attached, newAddress, `firewall.rules = ["SSH"]`))
	wantAttached("in ACCEPT SSH")
	s.wantPrinted(s.runWithYes("destroy", s.name("db")), "its HA entry", "its place in backup job", "firewall rule")
	s.wantHA("db", "none")
	s.wantJobGuests(job, "anchor")
}

// addBackupJob makes a job that never runs. Proxmox deletes it with its last guest.
func (s *scenarioEnv) addBackupJob(id, guest string) {
	s.call(http.MethodPost, "/cluster/backup",
		proxmox.Params{"id": id, "vmid": strconv.Itoa(s.seen[guest].VMID), "schedule": "yearly", "enabled": "0"})
}

func (s *scenarioEnv) wantJobGuests(id string, names ...string) {
	s.Helper()
	job, _ := sliceutil.Find(must(s.host.BackupJobs(ctx))(s), func(job proxmox.BackupJob) bool { return job.ID == id })
	vmids := sliceutil.Map(names, func(name string) int { return s.seen[name].VMID })
	slices.Sort(vmids)
	s.wantEqual("the guests of "+id, job.VMIDs, vmids)
}
