package vms

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/nav"
	"pvefleet/ui/uitest"
)

// listTest is a list whose host's answers the test gives. No command is run.
type listTest struct {
	shell  *nav.Shell
	poller *hostpoll.Poller
}

func newListTest(t *testing.T, window uitest.Window, vms []inventory.VM) listTest {
	_, cfg := simtest.Start(t)
	env := uitest.Env(t, cfg)
	l := listTest{poller: hostpoll.New(env)}
	l.shell = nav.NewShell(env, New(env, l.poller, nil))
	l.shell.Update(tea.WindowSizeMsg{Width: window.Width, Height: window.Height})
	l.answer(vms)
	return l
}

func (l listTest) answer(vms []inventory.VM) {
	l.poller.Hosts[0].Record(inventory.Overview{VMs: vms})
	l.shell.Update(hostpoll.Changed{Hosts: l.poller.Hosts})
}

func (l listTest) press(keys string) (screen string) {
	for _, key := range keys {
		l.shell.View()
		l.shell.Update(tea.KeyPressMsg{Code: key, Text: string(key)})
	}
	return ansi.Strip(l.shell.View().Content)
}

func TestSortingByCPUShowsTheBusiestVMsAlsoAfterARefresh(t *testing.T) {
	vms := uitest.HostWithVMs("pve1", 2000).VMs
	busiest := func() *inventory.VM {
		top := slices.MaxFunc(vms, func(a, b inventory.VM) int { return cmp.Compare(a.CPU, b.CPU) })
		return &vms[top.VMID-vms[0].VMID]
	}
	l := newListTest(t, uitest.Small, vms)
	if screen := l.press("OOO"); !strings.Contains(screen, "▌  "+busiest().Name) {
		t.Errorf("%s is not first:\n%s", busiest().Name, screen)
	}
	busiest().CPU = 0
	l.answer(vms)
	if screen := l.press(""); !strings.Contains(screen, "▌  "+busiest().Name) {
		t.Errorf("the view followed the VM that went idle:\n%s", screen)
	}
}

func TestAFilterDoesNotWidenWhenItsVMGoes(t *testing.T) {
	vms := []inventory.VM{{Name: "dashboard", VMID: 100, Status: "running"}, {Name: "db", VMID: 101, Status: "running"}}
	l := newListTest(t, uitest.Small, vms)
	l.press("/db")
	l.answer(vms[:1])
	if screen := l.press(""); !strings.Contains(screen, "No VM matches") {
		t.Errorf("another VM came under the cursor:\n%s", screen)
	}
}

func TestOnlyABootThatEndedWellIsDrawnAsReady(t *testing.T) {
	for boot, want := range map[inventory.Boot]string{
		inventory.BootFailed: "✗ boot failed", inventory.BootUnknown: "unknown", inventory.BootReady: "ready",
	} {
		vm := inventory.VM{Name: "web", Host: "pve1", VMID: 100, Status: "running", Ours: true, Boot: boot}
		screen := newListTest(t, uitest.Large, []inventory.VM{vm}).press("")
		if !strings.Contains(screen, want) || strings.Contains(screen, "ready") != (boot == inventory.BootReady) {
			t.Errorf("a boot that is %s:\n%s", boot, screen)
		}
	}
}
