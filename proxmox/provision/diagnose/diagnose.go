// Package diagnose finds out why a VM cannot be reached. [Examine] gathers [Facts] from the host, the guest agent,
// the serial console and SSH, and changes nothing. [Facts.Report] turns them into findings and the likely cause.
package diagnose

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"time"

	"pvefleet/cloudinit/bootlog"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/vmconfig"
)

// Source is the host's side of an examination. An Engine is one.
type Source interface {
	Details(context.Context, inventory.VM) (inventory.Details, error)
	Client(host string) *proxmox.Client
	OpenConsole(context.Context, inventory.VM) (*proxmox.Console, error)
}

// Network is this machine's side. With a nil Probe, nothing is dialled.
type Network struct {
	Probe func(context.Context, netip.Addr) error
	// Command is ssh to the VM, with more arguments.
	Command func(vm inventory.VM, extra ...string) (*exec.Cmd, error)
}

// Facts is what was seen of a VM.
type Facts struct {
	VM     inventory.VM // with the addresses and the first boot's outcome that the guest has told
	Config proxmox.Config
	// NoCloudInit is set for a VM without first-boot data, such as an appliance or one that runs an installer.
	NoCloudInit bool

	Output         []string     // the end of what failed in the first boot
	GuestAddresses []netip.Addr // that the guest itself has told of
	GuestSpoke     bool         // through its agent or its console
	Gateway        Gateway

	Dialled   bool
	DialError error
	Login     Login
}

// Login is how a try with the user's own ssh and keys went.
type Login struct {
	Tried    bool
	Accepted bool
	Words    string // what ssh printed
}

const (
	agentTimeout = 4 * time.Second
	// consoleTimeout lets a slow guest start a new login prompt.
	consoleTimeout = 10 * time.Second
	loginTimeout   = 20 * time.Second
)

// Examine looks at a VM. It fails only if the host does.
func Examine(ctx context.Context, source Source, network Network, vm inventory.VM) (Facts, error) {
	details, err := source.Details(ctx, vm)
	if err != nil {
		return Facts{}, err
	}
	f := Facts{VM: details.VM, Config: details.Config}
	f.NoCloudInit = !slices.ContainsFunc(vmconfig.Describe(f.Config).Drives, func(drive vmconfig.Drive) bool {
		return drive.CloudInit || drive.Seed || drive.HasSeedSize()
	})
	if !f.VM.Running() {
		return f, nil
	}
	if f.VM.Agent {
		f.askAgent(ctx, source.Client(vm.Host))
	}
	f.dial(ctx, network)
	// A key that is pressed on the console of an installer would answer its question.
	if f.VM.Ours && !f.NoCloudInit && (f.VM.BootPending || !f.Login.Accepted && !f.GuestSpoke) {
		f.askConsole(ctx, source)
		if !f.Dialled {
			f.dial(ctx, network)
		}
	}
	return f, ctx.Err()
}

func (f *Facts) askAgent(ctx context.Context, client *proxmox.Client) {
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	addresses, err := inventory.AgentAddresses(ctx, client, f.VM)
	if err != nil {
		return
	}
	f.GuestSpoke = true
	f.learn(addresses)
	var report *inventory.AgentReport
	var routes, neighbours string
	parallel.Do(
		func() { report, _ = inventory.AgentBoot(ctx, client, f.VM) },
		func() {
			routes, _ = client.AgentReadFile(ctx, f.VM.Ref(), "/proc/net/route")
			neighbours, _ = client.AgentReadFile(ctx, f.VM.Ref(), "/proc/net/arp")
		},
	)
	f.Gateway = gatewayOf(routes, neighbours)
	if report != nil && f.VM.Ours && (!report.Brief || f.VM.BootPending) {
		f.learnResult(report.Result)
	}
}

// askConsole makes the login prompt repeat its banner, in which a guest that we seeded tells of its first boot.
func (f *Facts) askConsole(ctx context.Context, source Source) {
	console, err := source.OpenConsole(ctx, f.VM)
	if err != nil {
		return
	}
	defer console.Close()
	ctx, cancel := context.WithTimeout(ctx, consoleTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { console.Close() })()
	reader := bootlog.NewReader(f.VM.Instance)
	reader.Skipped()
	reader.AskForBanner(console)
	buffer := make([]byte, 4096)
	for ended := false; !ended && err == nil; _, ended = reader.Result() {
		var count int
		count, err = console.Read(buffer)
		reader.Feed(buffer[:count])
		reader.AnswerPrompt(console)
	}
	f.learn(reader.AddressesOf(f.VM.MACs))
	if result, ended := reader.Result(); ended {
		f.GuestSpoke = true
		f.learnResult(result)
	}
}

func (f *Facts) learn(addresses []netip.Addr) {
	f.GuestAddresses = append(f.GuestAddresses, addresses...)
	f.VM.AddAddresses(addresses)
}

func (f *Facts) learnResult(result bootlog.Result) {
	if f.VM.BootPending {
		f.VM.SetBootResult(result)
	}
	f.Output = result.Output
	if dead, err := netip.ParseAddr(result.DeadGateway); err == nil && f.Gateway.State == GatewayUnknown {
		f.Gateway = Gateway{Address: dead.WithZone(""), State: GatewayWasSilent}
	}
}

func (f *Facts) dial(ctx context.Context, network Network) {
	address, known := f.VM.Address()
	if !known || network.Probe == nil {
		return
	}
	f.Dialled, f.DialError = true, network.Probe(ctx, address)
	if f.DialError == nil {
		f.Login = logIn(ctx, network, f.VM)
	}
}

func logIn(ctx context.Context, network Network, vm inventory.VM) Login {
	const sshFailed = 255 // any other status is the command's
	command, err := network.Command(vm, "-o", "BatchMode=yes", "-o", "ControlPath=none", "true")
	var words bytes.Buffer
	if err == nil {
		command.Stderr = &words
		command.WaitDelay = time.Second
		err = command.Start()
	}
	if err != nil {
		return Login{Words: textutil.Printable(err.Error())}
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = command.Process.Kill() })()
	err = command.Wait()
	exit, exited := errors.AsType[*exec.ExitError](err)
	accepted := err == nil || exited && exit.ExitCode() > 0 && exit.ExitCode() != sshFailed
	lines := strings.Split(strings.TrimSpace(words.String()), "\n")
	return Login{Tried: true, Accepted: accepted, Words: textutil.Printable(strings.TrimSpace(lines[len(lines)-1]))}
}
