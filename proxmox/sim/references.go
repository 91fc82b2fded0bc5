package sim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/proxmox/sim/param"
)

// This file holds what refers to a VM from outside its config: firewall rules, backup and replication jobs.

type backupJob struct {
	id, schedule string
	vmids        []int // none for a job that takes all guests
}

type replicationJob struct {
	vmid, number int
	target       string
}

func (j replicationJob) id() string { return strconv.Itoa(j.vmid) + "-" + strconv.Itoa(j.number) }

func referenceRoutes() []*route {
	backup := param.Rules{
		"id":       param.Format("pve-configid"),
		"schedule": param.Text.MaxLen(128),
		"vmid":     param.Format("pve-vmid-list"),
		"all":      param.Boolean,
		"enabled":  param.Boolean,
		"storage":  param.Format("pve-storage-id"),
	}
	return []*route{
		newRoute("GET /cluster/backup", (*call).listBackupJobs).requires("/", "Sys.Audit"),
		newRoute("POST /cluster/backup", (*call).createBackupJob).requires("/", "Sys.Modify").withParams(backup),
		newRoute("PUT /cluster/backup/{id}", (*call).updateBackupJob).requires("/", "Sys.Modify").
			withParams(param.Rules{"vmid": backup["vmid"]}),
		newRoute("GET /cluster/replication", (*call).listReplicationJobs),
	}
}

func (c *call) listBackupJobs() (any, error) {
	rows := []object{}
	for _, job := range c.host.backupJobs {
		var vmids []string
		for _, vmid := range job.vmids {
			vmids = append(vmids, strconv.Itoa(vmid))
		}
		row := object{"id": job.id, "type": "vzdump", "schedule": job.schedule, "enabled": 1}
		if len(vmids) == 0 {
			row["all"] = 1
		}
		rows = append(rows, row.with("vmid", strings.Join(vmids, ",")))
	}
	return rows, nil
}

func (c *call) createBackupJob() (any, error) {
	job := backupJob{id: cmp.Or(c.params["id"], newUUID()), schedule: c.params["schedule"]}
	for _, vmid := range param.List(c.params["vmid"]) {
		job.vmids = append(job.vmids, numberOr(vmid, 0))
	}
	switch {
	case job.schedule == "":
		return nil, badParameter("schedule", "neither 'starttime' nor 'schedule' were set")
	case slices.ContainsFunc(c.host.backupJobs, func(other backupJob) bool { return other.id == job.id }):
		return nil, refuse("Job '%s' already exists", job.id)
	case len(job.vmids) > 0 && c.flag("all"):
		return nil, badParameter("all", "option conflicts with option 'vmid'")
	case len(job.vmids) == 0 && !c.flag("all"):
		return nil, badParameter("vmid", "property is missing")
	}
	c.host.backupJobs = append(c.host.backupJobs, job)
	return nil, nil
}

// updateBackupJob replaces the job's selection, whatever that was. Every simulated job writes to the storage local.
func (c *call) updateBackupJob() (any, error) {
	at := slices.IndexFunc(c.host.backupJobs, func(job backupJob) bool { return job.id == c.path["id"] })
	if at < 0 {
		return nil, refuse("no such vzdump job")
	}
	if err := c.need("/storage/local", "Datastore.Allocate"); err != nil {
		return nil, err
	}
	var vmids []int
	for _, vmid := range param.List(c.params["vmid"]) {
		vmids = append(vmids, numberOr(vmid, 0))
	}
	if len(vmids) == 0 {
		return nil, badParameter("vmid", "property is missing")
	}
	c.host.backupJobs[at].vmids = vmids
	return nil, nil
}

func (c *call) listReplicationJobs() (any, error) {
	rows := []object{}
	for _, job := range c.host.replicationJobs {
		if c.can(vmPath(job.vmid), "VM.Audit") {
			rows = append(rows, object{
				"id":     job.id(),
				"type":   "local",
				"guest":  job.vmid,
				"jobnum": job.number,
				"target": job.target,
			})
		}
	}
	return rows, nil
}

// purgeJobs takes a VM out of all jobs. A backup job that named no other guest goes too.
func (h *Host) purgeJobs(vmid int) {
	h.replicationJobs = slices.DeleteFunc(h.replicationJobs, func(job replicationJob) bool { return job.vmid == vmid })
	var kept []backupJob
	for _, job := range h.backupJobs {
		takesAll := len(job.vmids) == 0
		job.vmids = slices.DeleteFunc(job.vmids, func(other int) bool { return other == vmid })
		if takesAll || len(job.vmids) > 0 {
			kept = append(kept, job)
		}
	}
	h.backupJobs = kept
}

// AddFirewallRule appends a rule to a VM's firewall. It takes the API's parameters, such as type, action,
// proto, dport and source. The rule is enabled unless it has enable=0.
func (h *Host) AddFirewallRule(vmid int, rule map[string]string) {
	h.lock()
	defer h.unlock()
	mustFind(h.guests[vmid], "VM", vmid)
	added := settings{"enable": "1"}
	maps.Copy(added, rule)
	h.firewallRules[vmid] = append(h.firewallRules[vmid], added)
}

// AddACL grants a role on a path, such as /vms/100, to a user or a token. A user that is not there is added.
func (h *Host) AddACL(path, subject, role string) {
	h.lock()
	defer h.unlock()
	if _, exists := h.directory.Roles[role]; !exists {
		must(refuse("there is no role %s", role))
	}
	user, _, _ := strings.Cut(subject, "!")
	h.ensureUser(user)
	h.directory.Grant(path, subject, role, true)
}

// AddBackupJob adds a daily backup of the given guests or, without any, of all.
func (h *Host) AddBackupJob(id string, vmids ...int) {
	h.lock()
	defer h.unlock()
	h.backupJobs = append(h.backupJobs, backupJob{id: id, schedule: "daily", vmids: slices.Clone(vmids)})
}

// AddReplicationJob replicates a VM to a node, and returns the job's id, such as 100-0.
func (h *Host) AddReplicationJob(vmid int, target string) string {
	h.lock()
	defer h.unlock()
	mustFind(h.guests[vmid], "VM", vmid)
	job := replicationJob{vmid: vmid, target: target}
	for _, other := range h.replicationJobs {
		if other.vmid == vmid {
			job.number = other.number + 1
		}
	}
	h.replicationJobs = append(h.replicationJobs, job)
	return job.id()
}
