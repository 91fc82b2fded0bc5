package cli

import (
	"context"
	"fmt"
	"strings"

	"pvefleet/model/config"
)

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
