package ui

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

const dbFleet = `fleet = "shop"

[[vm]]
name = "db"
description = "Orders and stock"
network = { ipv4 = "192.0.2.7/24", gateway4 = "192.0.2.1" }
cloud_init = { user = "ops", dns_servers = ["192.0.2.1"] }
`

func filter(a *app, query string) {
	a.Press("/")
	a.Type(query)
	a.Press("enter")
}

func TestVMsAndDetails(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t, sim.HostOptions{Name: "pve1", VMs: 4}, sim.HostOptions{Name: "pve2", VMs: 22})
		createFleet(t, cfg, webFleet)
		world.Host("pve1").AddVM(sim.VM{Config: map[string]string{"name": "odd"}})
		world.Host("pve1").EditVM(vmNamed(world.Host("pve1"), "odd").VMID, func(config map[string]string) {
			config["name"] = "日本語\x1b]0;owned\a"
		})
		a := launch(t, window, Options{Config: cfg})
		a.WaitFor("2 of 2 hosts online")
		a.Press("v")
		a.WaitFor("31 VMs", "web-pve1-2", "日本語", "198.51.100.")
		a.Check("vms")
		if strings.Contains(a.Output(), "owned") {
			t.Error("a VM's name drove the terminal")
		}
		a.Press("O", "I", "g")
		a.WaitFor("by name, reversed", "▌  日本語")
		a.Press("M")
		a.WaitFor("4 VMs made by pvefleet")
		filter(a, "pve2-1 running")
		a.WaitFor("1 of 31")
		a.Press("enter")
		a.WaitFor("› web-pve2-1", "pvefleet ssh pve2/web-pve2-1", "Recent tasks", "qmstart", "No history yet")
		a.Check("details-new")
		a.Press("esc", "esc", "M")
		filter(a, "resolver pve1")
		a.Press("enter")
		a.WaitFor("› resolver", "not made by pvefleet", "1h, 0-")
		a.Check("details")
		filter(a, "scsihw")
		a.WaitFor("virtio-scsi")
	})
}

func TestDayTwo(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t, sim.HostOptions{Name: "rack", Nodes: []string{"r1", "r2", "r3"}})
		host := world.Host("rack")
		createFleet(t, cfg, dbFleet+"\n[[vm]]\nname = \"cache\"\n")
		host.AddVM(sim.VM{Config: map[string]string{"name": "theirs"}})
		a := launch(t, window, Options{Config: cfg})
		a.WaitFor("1 of 1 host online")
		a.Press("enter", "ctrl+a", "u")
		a.WaitFor("Start theirs?", "it is running already")
		a.Press("enter")
		a.WaitFor("theirs started")
		filter(a, "theirs")
		a.Press("D")
		a.WaitFor("destroys only the VMs that it made")
		a.Press("esc")
		filter(a, "db")

		a.Press("X")
		a.WaitFor("Stop db?", "The power is cut")
		a.Press("enter", "y")
		a.WaitFor("db stopped", "○ stopped")
		a.Press("b")
		a.WaitFor("It is not running")
		a.Press("p")
		a.Type("1st\r")
		a.WaitFor("starting with a letter")
		a.Press("ctrl+u")
		a.Type("first\r")
		a.WaitFor("db snapshot taken")
		a.Press("P")
		a.WaitFor("Which snapshot?", "first")
		a.Press("enter")
		a.WaitFor("Roll back db (first)?")
		a.Type("db\r")
		a.WaitFor("db rolled back")
		if db := vmNamed(host, "db"); db.Status != "stopped" || !slices.Equal(db.Snapshots, []string{"first"}) {
			t.Errorf("db is %s with snapshots %v", db.Status, db.Snapshots)
		}
		a.Press("ctrl+p")
		a.WaitFor("Which snapshot?")
		a.Press("enter")
		a.WaitFor("Delete a snapshot of db")
		a.Press("y")
		a.WaitFor("db snapshot deleted")

		from := vmNamed(host, "db").Node
		a.Press("m")
		a.WaitFor("Migrate to which node?", "of memory free")
		a.Check("migrate")
		a.Press("enter")
		a.WaitFor("Migrate db (")
		a.Press("y")
		a.WaitFor("db migrated")
		if vmNamed(host, "db").Node == from {
			t.Error("db did not move")
		}

		a.Press("D")
		a.WaitFor("Destroy db?", "loses scsi0")
		a.Type("y\r")
		a.WaitFor("Type db to go ahead")
		a.Check("destroy")
		a.Press("backspace")
		a.Type("db\r")
		a.WaitFor("db destroyed", "No VM matches")
		if len(host.VMs()) != 2 || countRunning(world) != 2 {
			t.Errorf("the host is left with %+v", host.VMs())
		}
	})
}

func TestSSHAndCopy(t *testing.T) {
	_, cfg := simtest.Start(t)
	createFleet(t, cfg, dbFleet)
	bin := t.TempDir()
	writeFile(t, filepath.Join(bin, "ssh"), "#!/bin/sh\necho \"$@\" > \"$0.args\"\nexit 255\n")
	t.Setenv("PATH", bin)
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("192.0.2.7")
	a.Press("y")
	a.WaitUntil("the clipboard to be set", func(screen string) bool {
		return strings.Contains(screen, "Copied 192.0.2.7") &&
			strings.Contains(a.Output(), "]52;c;"+base64.StdEncoding.EncodeToString([]byte("192.0.2.7")))
	})
	a.Press("s")
	a.WaitFor("ssh to db failed")
	if args, _ := os.ReadFile(filepath.Join(bin, "ssh.args")); !strings.Contains(string(args), "192.0.2.7") {
		t.Errorf("ssh was given %q", args)
	}

	demo := launch(t, uitest.Small, Options{Config: cfg, Demo: true})
	demo.Press("v")
	demo.WaitFor("DEMO", "192.0.2.7")
	demo.Press("s")
	demo.WaitFor("Demo VMs are not real")
}
