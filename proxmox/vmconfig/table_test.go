package vmconfig

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
)

// elsewhere lists the keys, and tables of keys, that are no row of the table.
var elsewhere = strings.Fields(`
	firewall ha backup_job
	preset host hosts count placement nodes after vars secrets playbooks renamed_from reuse_address
	vm_id description tags pool protection template started reboot_after_create reboot_after_update on_destroy timeouts
	image image_checksum image_storage linked_clone clone bake
	agent.timeout agent.wait_for_ipv4 agent.wait_for_ipv6 agent.wait_for_cloud_init
	hostname cloud_init.profile cloud_init.lock_password cloud_init.shell cloud_init.groups cloud_init.timezone
	cloud_init.packages cloud_init.runcmd cloud_init.write_files cloud_init.firewall cloud_init.install_agent
	cloud_init.chrony cloud_init.docker cloud_init.extra
	cloud_init.user_data cloud_init.meta_data cloud_init.network_data cloud_init.vendor_data
	cloud_init.user_data_file cloud_init.meta_data_file cloud_init.network_data_file cloud_init.vendor_data_file
	cdrom.checksum extra_cdroms.checksum extra_disks.image extra_disks.image_checksum extra_disks.name extra_disks.mount extra_disks.filesystem`)

// structural keys choose a parameter's name, whether it is there at all, or the volume of NewDrive.
var structural = strings.Fields(`
	disk.interface disk.storage disk.size disk.format
	extra_disks.interface extra_disks.storage extra_disks.size extra_disks.format extra_disks.volume
	extra_disks.remove extra_networks.interface cdrom.interface cloud_init.mode cloud_init.interface hostpci.device numa.device
	network.enabled extra_networks.enabled audio.enabled watchdog.enabled rng.enabled amd_sev.enabled tpm.enabled cdrom.enabled
	extra_cdroms.interface`)

var rowNumber = regexp.MustCompile(`\[\d+\]`)

// tableKeys gives each key of the table, without row numbers, and whether a VM's fleet file writes it.
func tableKeys(vms map[string]*model.VM) map[string]bool {
	keys := map[string]bool{}
	for _, vm := range vms {
		for _, at := range placesOf(slices.Concat(settings, stateDrives, firstBoot, []*parameter{drive, cloudInitDrive}), vm) {
			for _, o := range at.options {
				key := rowNumber.ReplaceAllString(at.keyOf(o), "")
				keys[key] = keys[key] || vm.Written(at.keyOf(o))
			}
		}
	}
	return keys
}

func fieldKeys() []string {
	var keys []string
	for _, field := range model.Fields() {
		if field.Type != model.TypeTables {
			keys = append(keys, field.Key)
		}
		for _, inner := range field.Fields {
			keys = append(keys, field.Key+"."+inner.Key)
		}
	}
	return keys
}

func TestEveryFieldIsMappedOrBelongsElsewhere(t *testing.T) {
	vms := everyOption(t)
	vms["two-drives"] = vmOf(t, `extra_cdroms = ["none"]`)
	mapped, fields := tableKeys(vms), fieldKeys()
	for _, key := range fields {
		_, inTable := mapped[key]
		listed := slices.ContainsFunc(slices.Concat(elsewhere, structural), func(other string) bool {
			return key == other || strings.HasPrefix(key, other+".")
		})
		if inTable == listed {
			t.Errorf("%s: in the table: %t, listed in this test: %t", key, inTable, listed)
		}
	}
	for key := range mapped {
		if !slices.Contains(fields, key) {
			t.Errorf("the table's key %s is no field", key)
		}
	}
}

func TestTheFleetFilesWriteEveryRow(t *testing.T) {
	written := tableKeys(everyOption(t))
	twins := strings.NewReplacer("extra_disks.", "disk.", "disk.", "extra_disks.", "extra_networks.", "network.", "network.", "extra_networks.")
	for key := range written {
		// Names of storages and bridges are the host's, which the files must not assume.
		ofTheHost := strings.HasSuffix(key, ".storage") || strings.HasSuffix(key, ".bridge")
		if !written[key] && !written[twins.Replace(key)] && !ofTheHost {
			t.Errorf("no file in testdata sets %s", key)
		}
	}
}

func TestWrittenStoragesAndBridges(t *testing.T) {
	params := created(t, vmOf(t, `
		bios = "ovmf"
		disk.storage = "aa"
		extra_disks = [{ size = 1 }, { size = 1, storage = "bb" }]
		efi_disk.storage = "cc"
		tpm.storage = "dd"
		cloud_init = { mode = "native", storage = "ee", interface = "ide2" }
		network.bridge = "lan"
		extra_networks = [{}, { bridge = "dmz" }]`))
	for name, want := range configOf(`
		scsi0: aa:0,
		scsi1: aa:1,
		scsi2: bb:1,
		efidisk0: cc:1,
		tpmstate0: dd:1,
		ide2: ee:cloudinit
		net0: virtio,bridge=lan
		net1: virtio,bridge=lan
		net2: virtio,bridge=dmz`) {
		if !strings.HasPrefix(params[name], want) {
			t.Errorf("%s: got %s, want %s", name, params[name], want)
		}
	}
}
