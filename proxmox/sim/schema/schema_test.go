package schema

import (
	"net/url"
	"strings"
	"testing"

	"pvefleet/model/testenv"
)

func TestCheck(t *testing.T) {
	api, err := Load(testenv.SharedFile(t, "proxmox/api-schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	const create = "POST /nodes/pve1/qemu vmid=100&"
	for request, want := range map[string]string{
		create + "scsi30=data:0,import-from=local:import/a.raw,ssd=on&net0=virtio=BC:24:11:00:00:01,tag=20&cpu=host": "",
		"DELETE /nodes/pve1/storage/local/content/local:import/a.raw delay=5":                                        "",
		"POST /nodes/pve1/storage/local/upload content=import&filename=a.raw":                                        "",

		"GET /nodes/pve1/qemus ":          "not in the API schema",
		"GET /nodes/pve1/qemu/99/config ": "vmid: invalid format",
		"POST /nodes/pve1/qemu name=web":  "vmid: property is missing",

		create + "colour=red":                    "colour: property is not defined",
		create + "ide4=data:1":                   "ide4: property is not defined",
		create + "onboot=true":                   "type check ('boolean')",
		create + "cores=0":                       "minimum value of 1",
		create + "cores=1e3":                     "type check ('integer')",
		create + "cores=1&cores=2":               "more than once",
		create + "bios=uefi":                     "enumeration",
		create + "name=web_1":                    "DNS name",
		create + "serial0=tty":                   "regex pattern",
		create + "unique=1":                      "archive: missing property required by 'unique'",
		create + "sshkeys=ssh-ed25519+AAAA":      "urlencoded",
		create + "virtio0=data:1,ssd=1":          "virtio0.ssd: property is not defined",
		create + "scsi0=ssd=1":                   "scsi0.file: property is missing",
		create + "scsi0=data:1,data:2":           "duplicate key",
		create + "net0=virtio,tag=4095":          "maximum value of 4094",
		create + "net0=virtio=01:00:00:00:00:01": "unicast",
		create + "ipconfig0=ip=192.0.2.3":        "ipv4 network configuration",
		create + "hostpci0=mapping=gpu,pci=1":    "hostpci0.pci: property is not defined",
		create + "smbios1=family=not+base64":     "smbios1.family",
	} {
		parts := strings.SplitN(request, " ", 3)
		params, _ := url.ParseQuery(parts[2])
		if err := api.Check(
			parts[0],
			parts[1],
			params,
		); (err == nil) != (want == "") ||
			err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", request, err, want)
		}
	}
}
