package live_test

import (
	"fmt"
)

func backupJob(s *scenarioEnv) {
	s.useHost("root@pam", func(h *host) bool { return h.IsRoot() })
	const stopped = "started = false"
	other := s.spec("other", stopped)
	s.applyTwice(s.fleet(other))
	h, anchor := s.locate("other")
	nightly, weekly := s.name("nightly"), s.name("weekly")
	s.addBackupJob(nightly, "other")
	s.addBackupJob(weekly, "other")
	inJob := func(id string) string { return s.fleet(other, s.spec("db", fmt.Sprintf("backup_job = %q", id))) }
	s.wantPrinted(s.expectNoWrites(1, "apply", "--yes", inJob("absent")), "has no backup job")

	s.applyTwice(inJob(nightly))
	s.wantJobGuests(nightly, "other", "db")
	s.wantPrinted(s.expect(0, "show", s.name("db")), `"backup_jobs"`, nightly)
	s.wantPrinted(s.applyTwice(inJob(weekly)), "its place in backup job "+nightly)
	s.wantJobGuests(nightly, "other")

	check(s, h.SetBackupJobGuests(ctx, weekly, []int{anchor.VMID}))
	s.applyTwice(inJob(weekly))
	s.runWithYes("rebuild", s.name("db"))
	s.wantJobGuests(weekly, "other", "db")

	// A place that someone else gave it stays.
	check(s, h.SetBackupJobGuests(ctx, nightly, []int{anchor.VMID, s.seen["db"].VMID}))
	s.applyTwice(s.fleet(other, s.spec("db")))
	s.wantJobGuests(weekly, "other")
	s.wantJobGuests(nightly, "other", "db")
	s.runWithYes("destroy", s.name("db"))
	s.wantJobGuests(nightly, "other")
}
