package apply

import (
	"testing"

	"pvefleet/proxmox/provision/plan"
)

func TestEverySecretOfAJobIsMaskedWhole(t *testing.T) {
	j := &job{}
	j.maskSecrets(plan.Resources{Secrets: map[string]string{"SHORT": "hunter2"}})
	j.maskSecrets(plan.Resources{Secrets: map[string]string{"LONG": "hunter2-and-more"}})
	j.maskSecrets(plan.Resources{})
	if got := j.mask("hunter2-and-more, hunter2"); got != "********, ********" {
		t.Errorf("got %q", got)
	}
}
