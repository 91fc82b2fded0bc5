package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/model/config"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/setup"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [HOST|NAME]...",
		Short: "Find what is wrong with hosts or VMs, and give the fix",
		Long: "Check each host's reach, certificate, login, version, privileges, storage and bridges,\n" +
			"and give the fix for what is wrong. For a VM, find why it cannot be reached: check its power,\n" +
			"first boot, address, gateway and sshd, and whether it accepts your key.",
		ValidArgsFunction: a.completeEach(a.hostAndVMNames),
		RunE:              a.online(a.doctor),
	}
}

func (a *app) doctor(ctx context.Context, names []string) error {
	hosts, vms := a.splitDoctorNames(names)
	var failures []error
	if len(hosts) > 0 || len(vms) == 0 {
		failures = append(failures, a.doctorHosts(ctx, hosts))
	}
	for _, name := range vms {
		failures = append(failures, a.doctorVM(ctx, name))
	}
	return errors.Join(failures...)
}

func (a *app) doctorHosts(ctx context.Context, patterns []string) error {
	hosts, err := a.selectHosts(patterns)
	if err != nil {
		return err
	}
	findings := make([][]setup.Finding, len(hosts))
	reports := make([]inventory.HostReport, len(hosts))
	if err := a.withLogin(ctx, func() ([]inventory.HostReport, error) {
		forEachHostInParallel(hosts, func(i int, host string) {
			client := a.engine.Client(host)
			saved, _ := a.engine.Config().Host(host)
			findings[i] = setup.Doctor(ctx, client, saved.Defaults)
			reports[i] = inventory.HostReport{Name: host, Err: setup.LoginError(findings[i])}
		})
		return reports, nil
	}); err != nil {
		return err
	}
	unusable := 0
	for i, host := range hosts {
		a.report.Findings(host, findings[i])
		if setup.Worst(findings[i]) == setup.Failure {
			unusable++
		}
	}
	if unusable > 0 {
		return fmt.Errorf("VMs cannot be made on %s", wording.Count(unusable, "host"))
	}
	return nil
}

func (a *app) doctorVM(ctx context.Context, name string) error {
	vm, err := a.findVM(ctx, name)
	if err != nil {
		return fmt.Errorf("%q is not a host in the config, and %w", name, err)
	}
	stateDir, err := config.StateDir()
	if err != nil {
		return err
	}
	diagnosis, err := a.engine.Diagnose(ctx, vm, stateDir)
	if err != nil {
		return err
	}
	a.report.Diagnosis(diagnosis)
	if cause, found := diagnosis.Cause(); found {
		return fmt.Errorf("%s failed the check %q", vm.Name, cause.Check)
	}
	return nil
}

// splitDoctorNames tells VMs from hosts. A name that is both means the host; HOST/NAME is always a VM.
func (a *app) splitDoctorNames(names []string) (hosts, vms []string) {
	for _, name := range names {
		if _, err := a.selectHosts([]string{name}); err == nil || strings.HasPrefix(name, "@") {
			hosts = append(hosts, name)
		} else {
			vms = append(vms, name)
		}
	}
	return hosts, vms
}

func (a *app) hostAndVMNames(ctx context.Context, command partialCommand) []string {
	return append(a.hostNames(ctx, command), a.vmNames(ctx, command)...)
}
