// Package sim simulates Proxmox VE hosts: real HTTPS on loopback, with state, tasks, locks, privileges and
// Proxmox's own error texts. Its rules come from Proxmox, never from the client that it is there to test.
//
// Start returns a World of running hosts; in a test, use simtest.Start. Each Host has methods that change its
// state behind the client's back (AddVM, EditVM), that inject faults (Intercept), and that show the
// result (VMs, Volumes, Requests).
//
// To simulate another API call, add a route with its privileges and parameter rules to one of the lists
// in allRoutes. Its handler is a method of call, and starts a task with fork.
package sim

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// Options describes the hosts to simulate.
type Options struct {
	Hosts   []HostOptions
	Latency time.Duration // one round trip; a new connection costs two more
	Fast    bool          // tasks take no time, lists do not lag, and time-outs are a fiftieth as long
	Seed    uint64        // chooses sizes, load and other people's VMs
}

// HostOptions describes one API endpoint.
type HostOptions struct {
	Name    string
	Nodes   []string // more than one makes a cluster, reached through the first; none, a node called Name
	Version string   // such as "8.4.1"; the default is 9.2
	VMs     int      // other people's
	Fresh   bool     // as installed: root is the only login, and there is no image
}

// Singles describes count single-node hosts, pve1 to pveN.
func Singles(count int) []HostOptions {
	hosts := make([]HostOptions, count)
	for i := range hosts {
		hosts[i].Name = "pve" + strconv.Itoa(i+1)
	}
	return hosts
}

// World is a set of running hosts.
type World struct {
	options Options
	hosts   []*Host
	leases  atomic.Int64 // DHCP addresses handed out
	done    chan struct{}
	closing sync.Once
	running sync.WaitGroup
}

// Start makes the hosts and returns once they all listen.
func Start(options Options) (*World, error) {
	w := &World{options: options, done: make(chan struct{})}
	for index, hostOptions := range options.Hosts {
		host, err := newHost(w, index, hostOptions)
		if err != nil {
			w.Close()
			return nil, fmt.Errorf("simulated host %s: %w", hostOptions.Name, err)
		}
		w.hosts = append(w.hosts, host)
	}
	return w, nil
}

// Close stops every host and task, and waits for them and for any hook that is running.
func (w *World) Close() {
	w.closing.Do(func() {
		close(w.done)
		for _, host := range w.hosts {
			host.Refuse()
		}
	})
	w.running.Wait()
}

// Hosts returns the hosts in the order of the options.
func (w *World) Hosts() []*Host { return w.hosts }

// Host returns the host of that name, or nil.
func (w *World) Host(name string) *Host {
	for _, host := range w.hosts {
		if host.Name == name {
			return host
		}
	}
	return nil
}

// ConfigTOML returns a config.toml for these hosts, with which a name alone is a valid VM.
func (w *World) ConfigTOML() []byte {
	var text bytes.Buffer
	if len(w.hosts) > 0 {
		fmt.Fprintf(&text, "default_host = %q\n\n", w.hosts[0].Name)
	}
	fmt.Fprintf(&text, "[defaults]\nimage = %q\ncloud_init.ssh_keys = [%q]\n", demoImage, demoKey())
	for _, host := range w.hosts {
		key := host.Name
		if strings.Contains(key, ".") {
			key = strconv.Quote(key)
		}
		fmt.Fprintf(&text, "\n[hosts.%s]\nendpoint = %q\nfingerprint = %q\n", key, host.URL, host.Fingerprint)
		if host.TokenID == "" {
			fmt.Fprintf(&text, "username = \"root@pam\"\npassword = %q\n", host.RootPassword)
		} else {
			fmt.Fprintf(&text, "token_id = %q\ntoken_secret = %q\n", host.TokenID, host.TokenSecret)
		}
	}
	return text.Bytes()
}

// demoKey is a public key whose private half nobody keeps, so it opens nothing if it reaches a real VM.
var demoKey = sync.OnceValue(func() string {
	public, _, _ := ed25519.GenerateKey(nil)
	key, _ := ssh.NewPublicKey(public)
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " demo@pvefleet.example"
})

// scaleDuration gives the time here for work that takes d on a real host.
func (w *World) scaleDuration(d time.Duration) time.Duration {
	if w.options.Fast {
		return 0
	}
	return d
}

// scaleTimeout gives the length here of a time-out that is d on a real host.
func (w *World) scaleTimeout(d time.Duration) time.Duration {
	if w.options.Fast {
		return d / 50
	}
	return d
}

// sleep reports whether d passed before the world closed or interrupt did.
func (w *World) sleep(d time.Duration, interrupt <-chan struct{}) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-interrupt:
	case <-w.done:
	}
	return false
}
