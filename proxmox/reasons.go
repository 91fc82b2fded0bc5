package proxmox

import (
	"regexp"
	"strings"
)

// Reason is what one of Proxmox's error texts means. Proxmox answers nearly every refusal with
// status 500, so only the text tells them apart. Test for a Reason with Is.
type Reason int

const (
	// Busy is a held lock, or a node too busy to take the call. A later try may work.
	Busy Reason = iota + 1
	// Taken is a VMID or a name that is in use.
	Taken
	// Missing is an object that was not found. A VM that is missing may be on another node.
	Missing
	// NoWorker is a call that gave no UPID although its task may have started. It is also Busy.
	NoWorker
	// Stale is a config write whose digest is out of date, because someone else wrote first.
	Stale
	// StillRunning is a destroy of a VM that is running.
	StillRunning
	// TagForbidden is a tag that the datacenter lets only callers with Sys.Modify set or remove.
	TagForbidden
	// NotQcow2 is a file named *.qcow2 that holds something else.
	NotQcow2
	// NoRouteToPublisher is a download for which the node could not resolve or reach the server.
	NoRouteToPublisher
	// NoSuchVolume is a volume that is not on its storage. It is also Missing.
	NoSuchVolume
	// NoSuchDisk is a resize of an empty slot. It is also Missing.
	NoSuchDisk
	// WouldShrink is a resize to less than the disk's present size.
	WouldShrink
	// ResizeTimedOut is a resize that took qemu-img more than the 10 s that Proxmox gives it. It may have worked.
	ResizeTimedOut
	// HotplugFailed is a change that a running VM did not take. It stays pending for the next start.
	HotplugFailed
	// AlreadyInPool is a move of a VM into the pool that it is in.
	AlreadyInPool
	// NoOverrule is a stop with overrule-shutdown, which a VM under high availability refuses.
	NoOverrule
	// AgentCallDisabled is a guest agent command that the guest forbids.
	AgentCallDisabled
)

const (
	noWorkerText = "got no worker upid"
	// lostUserText is how Proxmox refuses a request over 2 KiB before it acts, when its daemon served
	// another request between this one's headers and its body.
	lostUserText = "user name not set"
	// noHANodesText also comes while the HA manager knows no nodes, until a moment after the cluster's first entry.
	noHANodesText = "more resources than available nodes"
)

var reasonTexts = map[Reason]*regexp.Regexp{
	Busy: regexp.MustCompile(
		`can't lock file|got lock request timeout|VM (\d+ )?is locked|` + noWorkerText + `|` + lostUserText +
			`|` + noHANodesText),
	Taken: regexp.MustCompile(`already (exists|defined)`),
	Missing: regexp.MustCompile(
		`(?i)does not exist|no such |unable to find configuration file|volume_size_info on .* failed`),
	NoWorker:           regexp.MustCompile(noWorkerText),
	Stale:              regexp.MustCompile(`detected modified configuration|file change by other user`),
	StillRunning:       regexp.MustCompile(`VM \d+ is running`),
	TagForbidden:       regexp.MustCompile(`Sys\.Modify for modifying tag`),
	NotQcow2:           regexp.MustCompile(`not in qcow2 format`),
	NoRouteToPublisher: regexp.MustCompile(`download failed: exit code 4\b`), // the code of wget
	NoSuchVolume:       regexp.MustCompile(`failed - no format`),
	NoSuchDisk:         regexp.MustCompile(`disk '\w+' does not exist`),
	WouldShrink:        regexp.MustCompile(`shrinking disks`),
	ResizeTimedOut:     regexp.MustCompile(`qemu-img.* resize .*got timeout`),
	HotplugFailed:      regexp.MustCompile(`hotplug problem`),
	AlreadyInPool:      regexp.MustCompile(`already a pool member`),
	NoOverrule:         regexp.MustCompile(`overrule-shutdown`),
	AgentCallDisabled:  regexp.MustCompile(`has been disabled|is not allowed|failed to open file .*Permission denied`),
}

var (
	storageOfflineText = regexp.MustCompile(`unable to activate storage|storage '.*' is not online`)
	noQuorumText       = regexp.MustCompile(`no quorum`)
	noSnapshotsText    = regexp.MustCompile(`snapshot feature is not available`)
	notNewestText      = regexp.MustCompile(`is not most recent snapshot`)
	noSpaceText        = regexp.MustCompile(`(?i)no space left|out of space|insufficient free (space|extents)`)
	noFreeIDText       = regexp.MustCompile(`unable to get any free VMID`)
	undeletedDiskText  = regexp.MustCompile(`Could not remove disk '([^']+)', check manually`)
)

// Is reports whether Proxmox refused a call or failed a task for the given reason. It is false for
// every text that did not come from Proxmox, such as a network error or a Declined one.
func Is(err error, reason Reason) bool {
	failure := asError(err)
	if failure.Kind != Refused && failure.Kind != Forbidden && failure.Kind != TaskFailed {
		return false
	}
	// A storage that is offline says that its directory does not exist, but its volumes are not gone.
	if reason == Missing && storageOfflineText.MatchString(failure.Message) {
		return false
	}
	return reasonTexts[reason].MatchString(failure.Message)
}

// UndeletedVolume reads the line that a destroy task logs for a disk that it could not free. The task
// still succeeds, and before qemu-server 9.2 the line is not even a warning, so pass it every line.
func UndeletedVolume(logLine string) (volume string, found bool) {
	match := undeletedDiskText.FindStringSubmatch(logLine)
	if match == nil {
		return "", false
	}
	return match[1], true
}

// fixFor gives the fix for a refusal or a failed task, or "" if its text suggests none.
func fixFor(message string) string {
	switch {
	case strings.Contains(message, noHANodesText):
		return "see whether the HA manager runs and lists every node: ha-manager status"
	case reasonTexts[Busy].MatchString(message):
		return "wait for the other task to end, then try again; " +
			"if none is running, root can lift a VM's lock with: qm unlock VMID"
	case noQuorumText.MatchString(message):
		return "bring enough of the cluster's nodes back online"
	case storageOfflineText.MatchString(message):
		return "see what is wrong with the storage on the node: pvesm status"
	case noSnapshotsText.MatchString(message):
		return "every disk must be a qcow2 file, or on thin LVM, ZFS or Ceph; move the others with: qm disk move"
	case notNewestText.MatchString(message):
		return "this storage goes back only to its newest snapshot: delete the newer ones first, or clone this one in Proxmox"
	case noSpaceText.MatchString(message):
		return "make room on the storage, or choose another"
	case noFreeIDText.MatchString(message):
		return "set vm_id, or widen Next Free VMID Range in the datacenter's options"
	case reasonTexts[ResizeTimedOut].MatchString(message):
		return "the storage is too slow for Proxmox's 10 s: lower the host's parallel, or turn off its preallocation"
	}
	return ""
}
