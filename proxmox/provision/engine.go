// Package provision is the engine: it surveys hosts, checks and plans, and carries plans out while
// emitting events. Every change is a Plan first.
package provision

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"pvefleet/model"
	"pvefleet/proxmox"
)

// Engine works on the hosts of one config. It is safe to use from many goroutines.
type Engine struct {
	// Greeting tells whether an SSH server answers at a guest's address. Simulated guests have none to dial.
	Greeting func(context.Context, netip.Addr) error

	config   *model.Config
	clients  map[string]*proxmox.Client
	watches  map[string]*watch
	patience patience
}

// patience is how long the engine bears with a host.
type patience struct {
	bystander time.Duration // for a first answer from a host that the plan does not need
	tasks     time.Duration // for tasks that were running before the survey
	firstStep time.Duration // before the first retry; it doubles
	busy      time.Duration // in all, while a lock is held
	twin      time.Duration // for another run to start or remove its copy of a VM
	cleanUp   time.Duration // for removing an upload after the run was aborted
}

// New makes an engine without touching the network.
func New(config *model.Config, secrets proxmox.SecretSource) *Engine {
	e := &Engine{
		Greeting: sshGreeting,
		config:   config,
		clients:  make(map[string]*proxmox.Client, len(config.Hosts)),
		watches:  make(map[string]*watch, len(config.Hosts)),
		patience: patience{
			bystander: 3 * time.Second, tasks: 2 * time.Minute, firstStep: 100 * time.Millisecond,
			busy: 2 * time.Minute, twin: 45 * time.Second, cleanUp: 5 * time.Second,
		},
	}
	for _, host := range config.Hosts {
		e.clients[host.Name] = proxmox.New(host.Host, secrets)
		e.watches[host.Name] = &watch{}
	}
	return e
}

// Config is the config that the engine was made with.
func (e *Engine) Config() *model.Config { return e.config }

// Client is a host's connection, or nil for a name that is not configured.
func (e *Engine) Client(host string) *proxmox.Client { return e.clients[host] }

// Close drops the connections.
func (e *Engine) Close() {
	for _, client := range e.clients {
		client.Close()
	}
}

func (e *Engine) checkHosts(names []string) error {
	for _, name := range names {
		if e.clients[name] != nil {
			continue
		}
		known := make([]string, len(e.config.Hosts))
		for i, host := range e.config.Hosts {
			known[i] = host.Name
		}
		return UsageError(fmt.Sprintf("no host is called %q%s", name, didYouMean(name, known)))
	}
	return nil
}
