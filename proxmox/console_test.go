package proxmox_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

// consoleHost has the running VM 100, whose boot is long over, and the stopped VM 101.
func consoleHost(t *testing.T, version string) (*sim.Host, *proxmox.Client) {
	world, config := simtest.Start(t, sim.HostOptions{Name: "pve1", Version: version})
	host := world.Host("pve1")
	host.SetGuestOS(0, sim.GuestOS{BootTime: time.Nanosecond})
	host.AddVM(sim.VM{VMID: 100, Status: "running", Config: map[string]string{"name": "web", "serial0": "socket"}})
	host.AddVM(sim.VM{VMID: 101, Config: map[string]string{"serial0": "socket"}})
	return host, proxmox.New(config.Hosts[0].Host, secrets.NewStore())
}

func openConsole(t *testing.T, client *proxmox.Client, vmid int) *proxmox.Console {
	t.Helper()
	console, err := client.OpenConsole(t.Context(), proxmox.Ref{Node: "pve1", VMID: vmid})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { console.Close() })
	return console
}

func typeAndRead(t *testing.T, console *proxmox.Console, keys, until string) string {
	t.Helper()
	if _, err := io.WriteString(console, keys); err != nil {
		t.Fatal(err)
	}
	text, buffer := "", make([]byte, 512)
	for !strings.Contains(text, until) {
		count, err := console.Read(buffer)
		if text += string(buffer[:count]); err != nil {
			t.Fatalf("%v before %q, after %q", err, until, text)
		}
	}
	return text
}

func TestAConsoleLogsInAndShowsNoHistory(t *testing.T) {
	_, client := consoleHost(t, "")
	console := openConsole(t, client, 100)
	if err := console.Resize(120, 40); err != nil {
		t.Fatal(err)
	}
	if text := typeAndRead(t, console, "\r", "web login: "); strings.Contains(text, "Linux version") {
		t.Errorf("it replayed the boot: %q", text)
	}
	long := strings.Repeat("é", 1500)
	typeAndRead(t, console, "admin\rsecret\recho "+long+"\r", "\r\n"+long+"\r\nadmin@web:~$ ")
}

func TestASecondConsoleWaitsForTheFirst(t *testing.T) {
	_, client := consoleHost(t, "")
	first := openConsole(t, client, 100)
	typeAndRead(t, first, "\r", "login: ")
	second := openConsole(t, client, 100)
	typeAndRead(t, second, "secret\rwhoami\r", "starting serial terminal")
	typeAndRead(t, first, "admin\r", "Password: ")
	first.Close()
	typeAndRead(t, second, "", "whoami\r\nadmin\r\n")
}

func TestTheConsoleOfAStoppedVMSaysSoAndEnds(t *testing.T) {
	_, client := consoleHost(t, "")
	text, err := io.ReadAll(openConsole(t, client, 101))
	if err != nil || !strings.Contains(string(text), "VM 101 not running") {
		t.Errorf("%q, %v", text, err)
	}
}

func TestAnOldHostRefusesATokenItsConsole(t *testing.T) {
	_, client := consoleHost(t, "8.2.2")
	_, err := client.OpenConsole(t.Context(), proxmox.Ref{Node: "pve1", VMID: 100})
	if proxmox.KindOf(err) != proxmox.Forbidden || !strings.Contains(proxmox.FixOf(err), "8.4.7") {
		t.Errorf("%v; %s", err, proxmox.FixOf(err))
	}
}

func TestAConsolesErrorHoldsNoTicket(t *testing.T) {
	for _, fault := range []sim.Fault{{Reset: true}, {HTML: true, Status: http.StatusBadRequest}} {
		host, client := consoleHost(t, "")
		host.Intercept(func(request sim.Request) sim.Fault {
			if strings.HasSuffix(request.Path, "/vncwebsocket") {
				return fault
			}
			return sim.Fault{}
		})
		_, err := client.OpenConsole(t.Context(), proxmox.Ref{Node: "pve1", VMID: 100})
		if proxmox.KindOf(err) == 0 || strings.Contains(err.Error(), "PVEVNC") {
			t.Errorf("%+v gave %v", fault, err)
		}
	}
}
