package attach

import (
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/inventory/inventorytest"
	"pvefleet/proxmox/marker"
)

func TestAJobsOwnSelectionIsNeverReplaced(t *testing.T) {
	for name, test := range map[string]struct {
		job     proxmox.BackupJob
		leaves  bool
		problem string
	}{
		"all":          {job: proxmox.BackupJob{All: true}},
		"its pool":     {job: proxmox.BackupJob{Pool: "web"}},
		"excluded":     {job: proxmox.BackupJob{All: true, Excluded: []int{100}}, problem: "excludes this VM"},
		"another pool": {job: proxmox.BackupJob{Pool: "db"}, problem: "backs up the pool db"},
		"last guest":   {job: proxmox.BackupJob{VMIDs: []int{100}}, leaves: true, problem: "cannot be empty"},
		"no privilege": {job: proxmox.BackupJob{VMIDs: []int{101}, Storage: "nas"}, problem: "lacks Sys.Modify on /"},
	} {
		test.job.ID = "nightly"
		h := NewHost(&inventory.Host{}, &inventorytest.Source{Backups: []proxmox.BackupJob{test.job}})
		vm := VM{Spec: &model.VM{Spec: model.Spec{BackupJob: "nightly", Pool: "web"}}, Guest: &inventory.Guest{}}
		vm.Guest.VMID = 100
		if test.leaves {
			vm.Spec.BackupJob = ""
			vm.Record = marker.Attached{BackupJobs: []string{"nightly"}}
		}
		d, err := backupJob{}.Compare(t.Context(), h, vm)
		if err != nil {
			t.Fatal(err)
		}
		found, _ := backupJob{}.Check(t.Context(), h, vm, d)
		if !strings.Contains(strings.Join(found.Problems, "\n"), test.problem) || (d.Next == nil) != (test.problem == "") {
			t.Errorf("%s: %q, %+v", name, found.Problems, d.Next)
		}
	}
}
