package sim_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"pvefleet/proxmox/sim"
)

const (
	create     = "POST /nodes/pve1/qemu"
	vm100      = "/nodes/pve1/qemu/100"
	importDemo = "local-lvm:0,import-from=local:import/demo.qcow2"
)

func single(t testing.TB) client { return start(t, sim.HostOptions{Name: "pve1"}) }

// onWrites gives every request but a GET the fault.
func (c client) onWrites(fault sim.Fault) {
	c.host.Intercept(func(request sim.Request) sim.Fault {
		if request.Method == http.MethodGet {
			return sim.Fault{}
		}
		return fault
	})
}

func TestFaultsInReplies(t *testing.T) {
	for name, test := range map[string]struct {
		fault  sim.Fault
		status int
		body   string
		broken bool
		vms    int
	}{
		"reset":      {fault: sim.Fault{Reset: true}, broken: true},
		"lost reply": {fault: sim.Fault{Reset: true, Act: true}, broken: true, vms: 1},
		"cut off":    {fault: sim.Fault{CutOff: true}, status: 200, broken: true, vms: 1},
		"500": {
			fault:  sim.Fault{Status: 500, Message: "got no worker upid"},
			status: 500,
			body:   `"message":"got no worker upid\n"`,
		},
		"595":   {fault: sim.Fault{Status: 595}, status: 595, body: `""`},
		"596":   {fault: sim.Fault{Status: 596, Act: true}, status: 596, body: `""`, vms: 1},
		"proxy": {fault: sim.Fault{HTML: true}, status: 502, body: "502 Bad Gateway"},
	} {
		t.Run(name, func(t *testing.T) {
			c := single(t)
			c.onWrites(test.fault)
			got := c.call(create, "vmid", "100")
			equal(t, got.Status, test.status)
			equal(t, got.err != nil, test.broken)
			equal(t, strings.Contains(got.String(), test.body), true)
			equal(t, len(c.host.VMs()), test.vms)
		})
	}
}

func TestStallLastsUntilTheClientGivesUp(t *testing.T) {
	c := single(t)
	acted := make(chan struct{})
	c.onWrites(sim.Fault{Stall: true, Act: true, After: func() { close(acted) }})
	result := make(chan answer)
	go func() { result <- c.call(create, "vmid", "100") }()
	<-acted
	equal(t, len(c.host.VMs()), 1)
	select {
	case got := <-result:
		t.Fatalf("a stalled request was answered: %v", got)
	case <-time.After(20 * time.Millisecond):
	}
	c.host.Refuse()
	equal(t, (<-result).err != nil, true)
}

func TestHooksSeeTheHostBeforeAndAfter(t *testing.T) {
	c := single(t)
	counts := make(chan int, 2)
	count := func() { counts <- len(c.host.VMs()) }
	c.onWrites(sim.Fault{Before: count, After: count})
	c.ok(create, "vmid", "100", "name", "web")
	equal(t, [2]int{<-counts, <-counts}, [2]int{0, 1})
	request := c.host.Requests()[0]
	equal(t, request.Method+" "+request.Path+" "+request.Params.Encode(), create+" name=web&vmid=100")
}

func TestFaultsInTasks(t *testing.T) {
	for name, test := range map[string]struct {
		fault        sim.Fault
		exit         string
		vms, volumes int
	}{
		"fails":   {sim.Fault{FailTask: "disk on fire"}, "disk on fire", 0, 1},
		"crashes": {sim.Fault{CrashTask: true}, "unexpected status", 1, 2},
		"warns":   {sim.Fault{WarnTask: "careful"}, "WARNINGS: 1", 1, 2},
	} {
		t.Run(name, func(t *testing.T) {
			c := single(t)
			c.onWrites(test.fault)
			equal(t, c.outcome(create, "vmid", "100", "scsi0", importDemo), test.exit)
			equal(t, len(c.host.VMs()), test.vms)
			equal(t, len(c.host.Volumes()), test.volumes)
		})
	}
}

func TestAFailedTaskOfAnyKindChangesNothing(t *testing.T) {
	c := start(t, sim.HostOptions{Name: "lab", Nodes: []string{"pve1", "pve2"}})
	c.expect("OK", create, "vmid", "100", "scsi0", importDemo)
	c.expect("OK", create, "vmid", "101", "scsi0", importDemo, "start", "1")
	c.expect("OK", "POST /nodes/pve1/qemu/101/snapshot", "snapname", "one")
	before := describe(c.host)
	c.onWrites(sim.Fault{FailTask: "disk on fire"})
	for _, call := range [][]string{
		{"POST " + vm100 + "/status/start"}, {"POST " + vm100 + "/config", "scsi1", "local-lvm:1"}, {"POST " + vm100 + "/clone", "newid", "102"},
		{"PUT " + vm100 + "/resize", "disk", "scsi0", "size", "9G"}, {"POST " + vm100 + "/template"}, {"DELETE " + vm100},
		{"POST " + vm100 + "/migrate", "target", "pve2"}, {"POST " + vm100 + "/snapshot", "snapname", "one"},
		{"POST /nodes/pve1/qemu/101/status/stop"}, {"POST /nodes/pve1/qemu/101/status/shutdown"}, {"POST /nodes/pve1/qemu/101/status/reboot"},
		{"POST /nodes/pve1/qemu/101/snapshot/one/rollback"}, {"DELETE /nodes/pve1/qemu/101/snapshot/one"},
		{"DELETE /nodes/pve1/storage/local/content/local:import/demo.qcow2"},
		{"POST /nodes/pve1/storage/local/download-url", "content", "import", "filename", "a.qcow2", "url", "https://images.example/a"},
	} {
		c.expect("disk on fire", call[0], call[1:]...)
		equal(t, describe(c.host), before)
	}
	equal(t, c.outcomeOf(c.upload("pve1", "other.raw", []byte("x"))), "disk on fire")
	equal(t, describe(c.host), before)
}

func TestOneOfManyRacersGetsAVMID(t *testing.T) {
	c := single(t)
	statuses := make(chan int, 8)
	var racers sync.WaitGroup
	for range cap(statuses) {
		racers.Go(func() { statuses <- c.call(create, "vmid", "100", "scsi0", importDemo).Status })
	}
	racers.Wait()
	close(statuses)
	counts := map[int]int{}
	for status := range statuses {
		counts[status]++
	}
	equal(t, [2]int{counts[200], counts[500]}, [2]int{1, 7})
}

func TestHostsThatGoAwayAndComeBack(t *testing.T) {
	c := single(t)
	c.ok("GET /version")
	c.host.Refuse()
	equal(t, c.call("GET /version").err != nil, true)
	c.host.Restore()
	c.ok("GET /version")

	c.host.Silence()
	impatient := connect(t, c.host)
	impatient.http.Timeout = 30 * time.Millisecond
	equal(t, impatient.call("GET /version").err != nil, true)
	c.host.Restore()

	changed := c.host.ChangeCertificate()
	equal(t, changed != c.host.Fingerprint, true)
	equal(t, strings.Contains(connect(t, c.host).ok("GET /nodes/pve1/certificates/info").String(), changed), true)
}
