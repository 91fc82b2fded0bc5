// Package live_test holds the scenarios that run on the simulator and, with make test-live, on real hosts.
package live_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"pvefleet/cmd/pvefleet/e2e"
	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/model/units"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

func TestMain(m *testing.M) { e2e.Main(m) }

var scenarios = []struct {
	name string
	run  func(*scenarioEnv)
}{
	{"token", withToken},
	{"password", withPassword},
	{"pool-only-token", withPoolOnlyToken},
	{"missing-files", missingFiles},
	{"vmdk", vmdkDisks},
	{"examples", examples},
	{"every-option", everyOption},
	{"every-option-root", everyRootOption},
	{"every-option-prepared", everyPreparedOption},
	{"modes", cloudInitModes},
	{"update-running", updateWhileRunning},
	{"update-stopped", updateWhileStopped},
	{"update-pending", updatePending},
	{"update-tpm", laterTPM},
	{"pending-stays-visible", pendingStaysVisible},
	{"destroy-names-losses", destroyNamesLosses},
	{"native-clone", nativeClone},
	{"disk-identity", diskIdentity},
	{"disk-remove", removeDisk},
	{"disk-move", moveDisk},
	{"replace-and-prune", replaceAndPrune},
	{"set", set},
	{"rebuild", rebuild},
	{"rebuild-kinds", rebuildKinds},
	{"rebuild-kept-disks", rebuildKeptDisks},
	{"first-boot", firstBoot},
	{"adopt", adopt},
	{"adopt-copy", adoptCopy},
	{"import", importAndAdopt},
	{"export-hand-made", exportHandMade},
	{"export-attached", exportAttached},
	{"export-attached-by-hand", exportAttachedByHand},
	{"export-clones", exportClones},
	{"lost-tag", lostTag},
	{"rename", rename},
	{"taken-addresses", takenAddresses},
	{"unseen-host", unseenHost},
	{"protection", protection},
	{"firewall", firewall},
	{"ha", highAvailability},
	{"ha-apart", haApart},
	{"backup-job", backupJob},
	{"attachments", allAttachments},
	{"power", power},
	{"globs", globs},
	{"temporary-vm", temporaryVM},
	{"write-back", writeBack},
	{"snapshots", snapshots},
	{"clones", clones},
	{"linked-clone-base", linkedCloneBase},
	{"bake", bake},
	{"bake-borrowed-address", bakeOnBorrowedAddress},
	{"bake-shared-storage", bakeOnSharedStorage},
	{"image-by-url", imageByURL},
	{"image-from-file", imageFromFile},
	{"image-packed", packedImage},
	{"image-in-ova", imageInOVA},
	{"image-none", installFromISO},
	{"cluster-placement", placement},
	{"cluster-shared-storage", sharedStorage},
	{"cluster-migrate", migrate},
	{"cluster-migrate-linked", migrateLinked},
	{"cluster-dead-node", deadNode},
	{"killed", killedAtEachWrite},
	{"lost-reply", replyLostAtEachWrite},
	{"two-at-once", twoAtOnce},
	{"long-requests", longRequests},
}

func TestLive(t *testing.T) {
	hosts, err := config.Load(e2e.Live(t).Config)
	if err != nil {
		t.Fatal(err)
	}
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			s := newScenarioEnv(t, hosts)
			if command := os.Getenv("PVEFLEET_LIVE_NODE_SWITCH"); command != "" {
				s.switchNode = func(node string, on bool) {
					verb := "stop"
					if on {
						verb = "start"
					}
					if output, err := exec.Command(command, verb, node).CombinedOutput(); err != nil {
						t.Fatalf("%s %s %s: %v: %s", command, verb, node, err, output)
					}
				}
			}
			scenario.run(s)
		})
	}
}

func TestSimulated(t *testing.T) {
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			forbidSkip(t)
			hosts, cluster := startSimulatedHosts(t)
			s := newScenarioEnv(t, hosts)
			s.simulated = true
			s.switchNode = cluster.SetOnline
			scenario.run(s)
		})
	}
}

func TestTwoLoginsToOneHost(t *testing.T) {
	cases := map[string]func(*scenarioEnv){"token": withToken, "password": withPassword, "examples": examples}
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forbidSkip(t)
			world, hosts := simtest.Start(t, sim.HostOptions{Name: "pve1"})
			root := withRootLogin(hosts.Hosts[0], world.Host("pve1"))
			root.Name = "pve1-root"
			hosts.Hosts = append(hosts.Hosts, root)
			run(newScenarioEnv(t, hosts))
		})
	}
}

// forbidSkip is for hosts that offer all that a scenario can ask for. Call it first, so that it checks last.
func forbidSkip(t *testing.T) {
	t.Cleanup(func() {
		if t.Skipped() {
			t.Error("it was skipped")
		}
	})
}

func withRootLogin(entry model.Host, simulated *sim.Host) model.Host {
	entry.TokenID = ""
	entry.Username = "root@pam"
	entry.Secret = hostconfig.Credential{Value: simulated.RootPassword}
	return entry
}

// startSimulatedHosts starts a single node, a cluster with shared storage, and a prepared node that root logs in to.
func startSimulatedHosts(t *testing.T) (hosts *model.Config, cluster *sim.Host) {
	world, hosts := simtest.Start(t,
		sim.HostOptions{Name: "pve1", VMs: 3}, sim.HostOptions{Name: "pve2", Nodes: []string{"n1", "n2", "n3"}},
		sim.HostOptions{Name: "pve3"})

	cluster = world.Host("pve2")
	cluster.AddStorage(sim.Storage{ID: "nas", Type: "nfs", Content: []string{"images", "import"}})
	cluster.AddStorage(sim.Storage{ID: "files"})
	hosts.Hosts[1].Defaults, _ = model.Layer{}.With("disk.storage", "files", model.Position{})
	hosts.Defaults, _ = hosts.Defaults.With("disk.storage", "local-lvm", model.Position{})
	hosts.Defaults, _ = hosts.Defaults.With("image_storage", "local", model.Position{})

	cluster.AddACL("/", strings.Split(cluster.TokenID, "!")[0], "PVESysAdmin")
	cluster.AddACL("/", cluster.TokenID, "PVESysAdmin")

	prepared := world.Host("pve3")
	hosts.Hosts[2] = withRootLogin(hosts.Hosts[2], prepared)
	prepared.AddStorage(sim.Storage{ID: "local", Content: []string{"import", "iso", "snippets"}})
	prepared.AddVolume(sim.Volume{ID: "local:import/demo.qcow2", Size: int64(64 * units.MiB)})
	prepared.AddVolume(sim.Volume{ID: hookScript, Content: []byte("#!/bin/sh\n")})
	for kind, id := range mappings {
		prepared.AddMapping(kind, id)
	}
	clusterRoot := withRootLogin(hosts.Hosts[1], cluster)
	clusterRoot.Name = "pve2-root"
	hosts.Hosts = append(hosts.Hosts, clusterRoot)
	return hosts, cluster
}
