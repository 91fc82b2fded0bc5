package proxmox

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestEachTextHasExactlyItsReasons(t *testing.T) {
	tested := map[Reason]bool{}
	for text, want := range map[string][]Reason{
		"can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout": {Busy},
		"cfs-lock 'storage-nfs' error: got lock request timeout":              {Busy},
		"user name not set":                                                                  {Busy},
		"VM is locked (clone)":                                                               {Busy},
		"got no worker upid - start worker failed":                                           {Busy, NoWorker},
		"unable to create VM 100 - VM 100 already exists on node 'pve1'":                     {Taken},
		"Configuration file 'nodes/pve1/qemu-server/100.conf' does not exist":                {Missing},
		"volume_size_info on 'local:import/nope.qcow2' failed - no format":                   {Missing, NoSuchVolume},
		"unable to activate storage 'nfs' - directory '/mnt/n' does not exist ":              nil,
		"checksum mismatch (file change by other user?)":                                     {Stale},
		"detected modified configuration - file changed by other user? Try again.":           {Stale},
		"checksum mismatch: got 'a' != expect 'b'":                                           nil,
		"VM 100 is running - destroy failed":                                                 {StillRunning},
		"Permission check failed (/, Sys.Modify for modifying tag 'prod')":                   {TagForbidden},
		"Permission check failed (/, Sys.Modify)":                                            nil,
		"qemu-img: Could not open '/var/tmp/a': Image is not in qcow2 format":                {NotQcow2},
		"disk 'scsi1' does not exist":                                                        {Missing, NoSuchDisk},
		"download failed: exit code 4":                                                       {NoRouteToPublisher},
		"shrinking disks is not supported":                                                   {WouldShrink},
		"command '/usr/bin/qemu-img resize -f raw /mnt/a.raw 1024' failed: got timeout":      {ResizeTimedOut},
		"Parameter verification failed: net0: hotplug problem - error on hot-unplugging":     {HotplugFailed},
		"update pools failed: VM 100 is already a pool member":                               {AlreadyInPool},
		"Parameter verification failed: overrule-shutdown: Not applicable for HA resources.": {NoOverrule},
		"Agent error: Command guest-file-open has been disabled":                             {AgentCallDisabled},
		"Agent error: The command guest-file-open is not allowed":                            {AgentCallDisabled},
	} {
		for _, kind := range []ErrorKind{Refused, Forbidden, TaskFailed} {
			err := fmt.Errorf("wrapped: %w", &Error{Kind: kind, Message: text})
			if got := reasonsOf(err); !slices.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", text, got, want)
			}
		}
		notFromProxmox := []error{
			errors.New(text),
			Decline("", "%s", text),
			&Error{Kind: Unreachable, Message: text},
			&Error{Kind: Lost, Message: text},
		}
		for _, err := range notFromProxmox {
			if got := reasonsOf(err); got != nil {
				t.Errorf("%#v passes for Proxmox's text: %v", err, got)
			}
		}
		for _, reason := range want {
			tested[reason] = true
		}
	}
	if len(tested) != int(AgentCallDisabled) {
		t.Errorf("%d of %d reasons have a text here", len(tested), AgentCallDisabled)
	}
}

func reasonsOf(err error) []Reason {
	var reasons []Reason
	for _, reason := range slices.Sorted(maps.Keys(reasonTexts)) {
		if Is(err, reason) {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

func TestWhatAnErrorSaysAboutTheHost(t *testing.T) {
	for _, c := range []struct {
		err                        error
		mayHaveActed, networkFault bool
	}{
		{nil, false, false},
		{&Error{Kind: Lost}, true, true},
		{&Error{Kind: Unreachable}, false, true},
		{&Error{Kind: NodeDown}, false, true},
		{&Error{Kind: Refused, Message: "got no worker upid"}, true, false},
		{&Error{Kind: Refused, Message: "VM is locked (clone)"}, false, false},
		{Decline("", "got no worker upid"), false, false},
	} {
		if MayHaveActed(c.err) != c.mayHaveActed || IsNetworkFault(c.err) != c.networkFault {
			t.Errorf("%#v: may have acted %t, network fault %t", c.err, MayHaveActed(c.err), IsNetworkFault(c.err))
		}
	}
}

func TestExplainAddsTheFix(t *testing.T) {
	same(t, "VM 100 changed; plan again")(Explain(Decline("plan again", "VM %d changed", 100)), nil)
	same(t, "no fix")(Explain(errors.New("no fix")), nil)
}

func TestStorageOf(t *testing.T) {
	for volume, want := range map[string]string{"local:import/a:b.raw": "local", "/dev/disk/by-path/pci-0:1": "", "none": ""} {
		same(t, want)(StorageOf(volume), nil)
	}
}

func TestARuleThatTheHAManagerCannotPlaceIsNotBlamedOnALock(t *testing.T) {
	if fix := fixFor("resources: rule defines more resources than available nodes"); !strings.Contains(fix, "ha-manager status") {
		t.Errorf("the fix is %q", fix)
	}
}
