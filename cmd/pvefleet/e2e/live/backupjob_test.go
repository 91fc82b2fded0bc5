package live_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

func backupJob(s *scenarioEnv) {
	s.useHost("root@pam", func(h *host) bool { return h.IsRoot() })
	const stopped = "started = false"
	other := s.spec("other", stopped)
	s.applyAndCheck(s.fleet(other))
	h, anchor := s.locate("other")
	nightly, weekly := s.name("nightly"), s.name("weekly")
	for _, id := range []string{nightly, weekly} { // Proxmox deletes each with its last guest
		check(s, h.Call(ctx, http.MethodPost, "/cluster/backup",
			proxmox.Params{"id": id, "vmid": strconv.Itoa(anchor.VMID), "schedule": "yearly", "enabled": "0"}, nil))
	}
	inJob := func(id string) string { return s.fleet(other, s.spec("db", fmt.Sprintf("backup_job = %q", id))) }
	wantGuests := func(id string, names ...string) {
		s.Helper()
		job, _ := sliceutil.Find(must(h.BackupJobs(ctx))(s), func(job proxmox.BackupJob) bool { return job.ID == id })
		vmids := sliceutil.Map(names, func(name string) int { return s.seen[name].VMID })
		slices.Sort(vmids)
		s.wantEqual("the guests of "+id, job.VMIDs, vmids)
	}
	s.wantPrinted(s.expectNoWrites(1, "apply", "--yes", inJob("absent")), "has no backup job")

	s.applyAndCheck(inJob(nightly))
	wantGuests(nightly, "other", "db")
	s.wantPrinted(s.expect(0, "show", s.name("db")), `"backup_jobs"`, nightly)
	s.wantPrinted(s.applyAndCheck(inJob(weekly)), "its place in backup job "+nightly)
	wantGuests(nightly, "other")

	check(s, h.SetBackupJobGuests(ctx, weekly, []int{anchor.VMID}))
	s.applyAndCheck(inJob(weekly))
	s.runWithYes("rebuild", s.name("db"))
	wantGuests(weekly, "other", "db")

	// A place that someone else gave it stays.
	check(s, h.SetBackupJobGuests(ctx, nightly, []int{anchor.VMID, s.seen["db"].VMID}))
	s.applyAndCheck(s.fleet(other, s.spec("db")))
	wantGuests(weekly, "other")
	wantGuests(nightly, "other", "db")
	s.runWithYes("destroy", s.name("db"))
	wantGuests(nightly, "other")
}
