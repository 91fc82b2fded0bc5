package cloudinit

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pvefleet/model"
)

func guestWithMount(content model.DiskContent, change func(*model.VM)) Guest {
	return testGuest(func(vm *model.VM) {
		slot := model.Slot{Bus: model.VirtIO, Index: 1}
		vm.ExtraDisks = []model.Disk{{Slot: slot, Mount: "/srv/data", Filesystem: "ext4", Content: content}}
		if change != nil {
			change(vm)
		}
	})
}

// fakeTools stand in for what needs a block device. blkid answers from a file for each tag.
const fakeTools = `
blkid() { if [ $# = 2 ]; then [ -e TYPE ] || [ -e PTTYPE ] || return 2; else cat "$5" 2>/dev/null; fi; }
blockdev() { wc -c <"$2"; }
findmnt() { return 1; }
mount() { : >mounted; }
sleep() { :; }
systemctl() { :; }
`

func TestOnlyABlankDiskIsFormatted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the script needs a guest's cmp")
	}
	const disk = "virtio-drive-virtio1"
	blank := strings.Repeat("\x00", 1<<16)
	for name, c := range map[string]struct {
		files   map[string]string
		content model.DiskContent
		formats bool
		failure string
	}{
		"blank":           {files: map[string]string{disk: blank}, formats: true},
		"its filesystem":  {files: map[string]string{disk: "x", "TYPE": "ext4"}},
		"another":         {files: map[string]string{disk: blank, "TYPE": "xfs"}, failure: "holds xfs and not ext4"},
		"partitions":      {files: map[string]string{disk: blank, "PTTYPE": "gpt"}, failure: "a gpt partition table"},
		"data at the end": {files: map[string]string{disk: blank + "x"}, failure: "holds data but no filesystem"},
		"new on LVM":      {files: map[string]string{disk: blank + "x"}, content: model.ContentLeftovers, formats: true},
		"missing":         {failure: "there is no disk"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write := func(name, content string) {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			write("fstab", "LABEL=root / ext4 defaults 0 1\nUUID=old /srv/data ext4 defaults 0 2\n")
			write("UUID", "1234")
			write("mkfs.ext4", "#!/bin/sh\necho ext4 >TYPE\n: >formatted\n")
			for name, content := range c.files {
				write(name, content)
			}
			script := strings.NewReplacer("/dev/disk/by-id/", "", "/etc/fstab", "fstab", mountLog, "error", mountedMark, "mark",
				`mkdir -p "$target"`, "true").Replace(mountScript(guestWithMount(c.content, nil).VM))
			shell := exec.CommandContext(t.Context(), "sh", "-c", "PATH=$PWD:$PATH"+fakeTools+script)
			shell.Dir = dir
			output, err := shell.CombinedOutput()
			exists := func(name string) bool {
				_, err := os.Stat(filepath.Join(dir, name))
				return err == nil
			}
			succeeds := c.failure == ""
			if (err == nil) != succeeds || !strings.Contains(string(output), c.failure) ||
				exists("formatted") != c.formats || exists("mounted") != succeeds {
				t.Fatalf("%v, formatted %t, mounted %t: %s", err, exists("formatted"), exists("mounted"), output)
			}
			const want = "LABEL=root / ext4 defaults 0 1\nUUID=1234 /srv/data ext4 defaults,nofail,x-systemd.growfs 0 2\n"
			if fstab, _ := os.ReadFile(filepath.Join(dir, "fstab")); succeeds && string(fstab) != want {
				t.Errorf("fstab is %q", fstab)
			}
		})
	}
}

func TestAMountInModeCustomTravelsInVendorData(t *testing.T) {
	custom := func(userData, vendorData string) Guest {
		return guestWithMount(model.ContentZeros, func(vm *model.VM) {
			vm.CloudInit = model.CloudInit{Mode: model.ModeCustom, UserData: userData, VendorData: vendorData}
		})
	}
	const script = "#!/bin/sh\n"
	if hook := rendered(t, custom(script, ""))[vendorDataFile]; !strings.Contains(hook, "mount_disk /srv/data ext4") {
		t.Errorf("the vendor-data is %s", hook)
	}
	for _, guest := range []Guest{
		custom(script, script),
		custom("#cloud-config\nvendor_data: {enabled: false}\n", ""),
		custom(`{"ignition": {"version": "3.4.0"}}`, ""),
	} {
		if problems := Check(guest.VM); len(problems) != 1 || problems[0].Key != "extra_disks[0].mount" {
			t.Errorf("%s: the problems are %v", guest.VM.CloudInit.UserData, problems)
		}
	}
}
