package sim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"pvefleet/proxmox/sim/access"
)

const (
	kib int64 = 1 << (10 * (iota + 1))
	mib
	gib
	tib
)

// Host is one API endpoint: a single node or a cluster. Its methods are safe from many goroutines.
type Host struct {
	Name, URL            string
	Fingerprint          string // of the certificate that it started with
	CA                   []byte // the cluster's root certificate, as PEM
	TokenID, TokenSecret string // an administrator's token; empty on a fresh host
	RootPassword         string

	world   *World
	version version
	server  server

	// mu guards all that follows. Calls and tasks hold it except while they wait, so each reads as a plain sequence.
	mu        sync.Mutex
	changed   chan struct{} // closed and replaced when a lock is freed or a task ends
	random    *mathrand.Rand
	nodes     []*node
	guests    map[int]*guest
	storages  map[string]*storage
	bridges   []Bridge
	mappings  map[string]map[string][]string // kind, then id, to nodes
	directory *access.Directory
	ticketKey string
	locks     map[string]int // holders of each shared lock, or exclusive
	tasks     map[string]*task
	active    int           // running tasks
	lag       time.Duration // how often /cluster/resources is refreshed
	reportDue time.Time
	systems   map[int]GuestOS // by VMID; 0 stands for all the others
	requests  []Request
	intercept func(Request) Fault

	terminalProxies map[string]*terminalProxy // by ticket
	datacenter      Datacenter
	tagAccess       TagAccess
	firewallRules   map[int][]settings // by VMID
	firewallOptions map[int]settings
	haPlacements    map[string]settings // the rules, or before version 9 the groups, by name
	securityGroups  []string
	backupJobs      []backupJob
	replicationJobs []replicationJob
}

type version struct {
	major, minor, patch int
}

func (v version) atLeast(major, minor int) bool {
	return v.major > major || v.major == major && v.minor >= minor
}

func (v version) String() string { return fmt.Sprintf("%d.%d.%d", v.major, v.minor, v.patch) }

func newHost(w *World, index int, options HostOptions) (*Host, error) {
	h := &Host{
		Name:         options.Name,
		RootPassword: rand.Text(),
		ticketKey:    rand.Text(),
		world:        w,
		changed:      make(chan struct{}),
		random:       mathrand.New(mathrand.NewPCG(w.options.Seed, uint64(index))),
		guests:       map[int]*guest{},
		storages:     map[string]*storage{},
		bridges:      []Bridge{{Name: "vmbr0"}},
		mappings:     map[string]map[string][]string{"pci": {}, "usb": {}, "dir": {}},
		locks:        map[string]int{},
		tasks:        map[string]*task{},
		lag:          w.scaleDuration(10 * time.Second),
		systems:      map[int]GuestOS{0: {BootTime: w.scaleDuration(5 * time.Second)}},

		terminalProxies: map[string]*terminalProxy{},
		firewallRules:   map[int][]settings{},
		haPlacements:    map[string]settings{},
		firewallOptions: map[int]settings{},
	}
	v := &h.version
	if parts, _ := fmt.Sscanf(cmp.Or(options.Version, "9.2.11"), "%d.%d.%d", &v.major, &v.minor, &v.patch); parts < 2 {
		return nil, fmt.Errorf("version %q is not like 8.4 or 9.2.11", options.Version)
	}
	h.directory = access.New(v.major, h.RootPassword)
	h.install(index, options)
	if err := h.makeCertificates(); err != nil {
		return nil, err
	}
	return h, h.listen()
}

// lock takes the host's mutex. Nothing has changed since it was last held,
// so a report that fell due meanwhile is made now.
func (h *Host) lock() {
	h.mu.Lock()
	if h.lag > 0 && !time.Now().Before(h.reportDue) {
		h.refreshReports()
	}
}

func (h *Host) unlock() { h.mu.Unlock() }

// sleep lets others use the host for d, and reports whether all of d passed.
func (h *Host) sleep(d time.Duration, interrupt <-chan struct{}) bool {
	if d <= 0 {
		return true
	}
	h.unlock()
	defer h.lock()
	return h.world.sleep(d, interrupt)
}

const forever = 1000 * time.Hour

// await lets others use the host until ready holds, and reports false if timeout or interrupt comes first.
func (h *Host) await(ready func() bool, timeout time.Duration, interrupt <-chan struct{}) bool {
	deadline := time.Now().Add(timeout)
	for !ready() {
		changed := h.changed
		woken := false
		h.unlock()
		select {
		case <-changed:
			woken = true
		case <-time.After(time.Until(deadline)):
		case <-interrupt:
		case <-h.world.done:
		}
		h.lock()
		if !woken {
			return false
		}
	}
	return true
}

func (h *Host) notify() {
	close(h.changed)
	h.changed = make(chan struct{})
}

// newUUID does not follow the seed: it also makes token secrets.
func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// boolToInt gives 1 or 0, which is how Proxmox sends a boolean.
func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}
