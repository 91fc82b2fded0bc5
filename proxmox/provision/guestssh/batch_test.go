package guestssh

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"pvefleet/proxmox/inventory"
)

func shell(line string) func(inventory.VM) (*exec.Cmd, error) {
	return func(inventory.VM) (*exec.Cmd, error) { return exec.Command("sh", "-c", line), nil }
}

func TestABatchKeepsToItsLimitAndEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var lock sync.Mutex
	started := 0
	batch := Batch{AtOnce: 3, Command: shell("echo started; exec sleep 600"), Print: func(Line) {
		lock.Lock()
		defer lock.Unlock()
		if started++; started == 3 {
			cancel()
		}
	}}
	for i, result := range batch.Run(ctx, make([]inventory.VM, 20)) {
		if !errors.Is(result.Err, context.Canceled) || result.ExitCode != -1 {
			t.Errorf("result %d is %+v", i, result)
		}
	}
	if started != 3 {
		t.Errorf("%d commands were started", started)
	}
}

func TestOutputWithoutEndIsBounded(t *testing.T) {
	const size = 3_000_000
	batch := Batch{AtOnce: 1, Command: shell("head -c 3000000 /dev/zero")}
	kept := batch.Run(t.Context(), make([]inventory.VM, 1))[0]
	if kept.Err != nil || len(kept.Stdout) != maxKept || !kept.Truncated {
		t.Errorf("%d bytes were kept, truncated is %v: %v", len(kept.Stdout), kept.Truncated, kept.Err)
	}
	total, longest := 0, 0
	batch.Print = func(line Line) {
		total += strings.Count(line.Text, "\x00")
		longest = max(longest, len(line.Text))
	}
	batch.Run(t.Context(), make([]inventory.VM, 1))
	if total != size || longest > 2*maxLine {
		t.Errorf("%d bytes were printed, in lines of up to %d", total, longest)
	}
}
