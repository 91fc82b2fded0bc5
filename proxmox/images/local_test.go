package images

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/model/catalogue"
	"pvefleet/model/testenv"
	"pvefleet/model/units"
	"pvefleet/proxmox/imagename"
)

func localImage(path string) catalogue.Image {
	return catalogue.Image{Written: path, Kind: catalogue.File, Location: path}
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "disk.img")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestInspectReadsWhatQEMUWrites(t *testing.T) {
	testenv.RequireProgram(t, "qemu-img")
	dir := t.TempDir()
	for _, c := range []struct{ name, options, want string }{
		{"a.img", "-f qcow2", "qcow2 67108864"},
		{"old.img", "-f qcow2 -o compat=0.10", "qcow2 67108864"},
		{"b.img", "-f raw", "raw 67108864"},
		{"c.vmdk", "-f vmdk", "vmdk 67108864"},
		{"stream.vmdk", "-f vmdk -o subformat=streamOptimized", "vmdk 67108864"},
		{"child.img", "-f qcow2 -F qcow2 -b a.img", "backing file"},
		{"child.vmdk", "-f vmdk -F vmdk -b c.vmdk", "backing file"},
		{"data.img", "-f qcow2 -o data_file=data", "another file"},
		{"flat.vmdk", "-f vmdk -o subformat=monolithicFlat", "other files"},
		{"vdi.img", "-f vdi", "qemu-img convert"},
		{"vhd.img", "-f vpc", "qemu-img convert"},
	} {
		create := exec.Command("qemu-img", strings.Fields("create "+c.options+" "+c.name+" 64M")...)
		create.Dir = dir
		if out, err := create.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		local, err := Inspect(localImage(filepath.Join(dir, c.name)))
		if got := fmt.Sprintf("%s %d %v", local.Format, int64(local.VirtualSize), err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestInspectRefuses(t *testing.T) {
	for path, want := range map[string]string{
		fileWith(t, "\xfd7zXZ\x00"):                         "unpack",
		fileWith(t, "\x1f\x8b\x08"):                         "unpack",
		fileWith(t, "<!DOCTYPE html>"):                      "web page",
		fileWith(t, "QFI\xfb\x00\x00\x00\x03"):              "damaged",
		fileWith(t, strings.Repeat("\x00", 0x8001)+"CD001"): "ISO",
		fileWith(t, ""):                                     "empty",
		t.TempDir():                                         "not a file",
		t.TempDir() + "/absent":                             "no such file",
	} {
		if _, err := Inspect(localImage(path)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestALocalFilesContentDecidesItsEnding(t *testing.T) {
	image := catalogue.Image{Kind: catalogue.File, Location: fileWith(t, strings.Repeat("\x00", 1024))}
	local, err := Inspect(image)
	name := local.FileName(image, catalogue.Checksum{})
	if err != nil || local != (Local{"raw", 1024, 1024}) || name != imagename.Prefix(image)+".raw" {
		t.Errorf("got %+v, %s, %v", local, name, err)
	}
}

func TestSum(t *testing.T) {
	path := fileWith(t, "abc")
	for algorithm, begins := range map[string]string{
		"md5": "90015098", "sha1": "a9993e36", "sha224": "23097d22", "sha256": "ba7816bf", "sha384": "cb00753f",
		"sha512": "ddaf35a1",
	} {
		sum, err := Sum(t.Context(), path, algorithm)
		if err != nil || sum.Algorithm != algorithm || !strings.HasPrefix(sum.Hex, begins) {
			t.Errorf("%s: got %v, %v", algorithm, sum, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Sum(ctx, path, "sha256"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzReadHeader(f *testing.F) {
	f.Add([]byte("QFI\xfb\x00\x00\x00\x03"))
	f.Add([]byte("KDMV\x01\x00\x00\x00\x00\x00\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, start []byte) {
		header := make([]byte, headerSize)
		copy(header, start)
		if local, err := readHeader(header, units.MiB); err == nil && local.VirtualSize <= 0 {
			t.Errorf("got %+v", local)
		}
	})
}
