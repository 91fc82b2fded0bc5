// Package hostpoll keeps what is known of every host up to date, for the screens that list hosts and VMs.
//
// Those screens share one [Poller]. They call [Poller.Refresh] when they come into view, and redraw when they
// receive [Changed].
package hostpoll

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/ui/nav"
)

const (
	interval = 5 * time.Second
	// batchWindow is how long answers are collected, so that a hundred hosts cost a few frames and not a hundred.
	batchWindow = 25 * time.Millisecond
	// maxSkippedRounds is the most rounds that are skipped for a failing host.
	maxSkippedRounds = 11
)

// Host is a configured host and its last answer.
type Host struct {
	model.Host
	View     inventory.Overview // the last that could be read
	Totals   inventory.Totals
	Err      error // why the latest request failed; View is then stale or empty
	Answered bool  // it has answered or failed at least once

	inFlight, askAgain     bool
	failures, roundsToSkip int
}

// Up reports whether the latest request succeeded.
func (h *Host) Up() bool { return h.Answered && h.Err == nil }

// Changed is sent to every screen when hosts have answered.
type Changed struct{ Hosts []*Host }

// Watcher is a screen that shows what the poller reads. Hosts are asked again only while one is in view.
type Watcher interface{ ShowsHosts() }

type answer struct {
	host *Host
	view inventory.Overview
}

// Poller asks each host on its own, never twice at once, and less often while it fails.
type Poller struct {
	Hosts []*Host // in the order of the config

	env                *nav.Env
	answers            chan answer
	pending            int
	listening, ticking bool
}

// New does no I/O: Refresh starts the asking.
func New(env *nav.Env) *Poller {
	poller := &Poller{env: env, answers: make(chan answer)}
	poller.Reload()
	return poller
}

// Reload takes the hosts from the config again, and forgets their answers.
func (p *Poller) Reload() {
	p.Hosts = make([]*Host, len(p.env.Config.Hosts))
	for i, host := range p.env.Config.Hosts {
		p.Hosts[i] = &Host{Host: host}
	}
}

// Waiting counts the hosts that have yet to answer for the first time.
func (p *Poller) Waiting() int {
	count := 0
	for _, host := range p.Hosts {
		if !host.Answered {
			count++
		}
	}
	return count
}

// Refresh asks every host now, except those that wait for the user, and keeps the rounds going.
func (p *Poller) Refresh() tea.Cmd {
	return tea.Batch(p.Ask(slices.DeleteFunc(slices.Clone(p.Hosts), (*Host).waitsForUser)...), p.tick())
}

// Reread is Ask for when the user wants to be sure: no config is taken as it was remembered.
func (p *Poller) Reread(hosts ...*Host) tea.Cmd {
	for _, host := range hosts {
		p.env.Engine.InvalidateHost(host.Name)
	}
	return p.Ask(hosts...)
}

// Names lists the hosts and their nodes.
func (p *Poller) Names() []string {
	var names []string
	for _, host := range p.Hosts {
		names = append(names, host.Name)
		for _, node := range host.View.Nodes {
			names = append(names, node.Name)
		}
	}
	return names
}

// waitsForUser keeps a refused login from being sent over and over, which could lock the account.
func (h *Host) waitsForUser() bool {
	return nav.NeedsLogin(h.Err) || proxmox.KindOf(h.Err) == proxmox.Unauthorized
}

func (p *Poller) tick() tea.Cmd {
	if p.ticking {
		return nil
	}
	p.ticking = true
	return nav.After(interval, func() tea.Cmd {
		p.ticking = false
		if _, watched := p.env.Top().(Watcher); !watched {
			return nil
		}
		var due []*Host
		for _, host := range p.Hosts {
			host.roundsToSkip--
			if host.roundsToSkip < 0 && !host.inFlight && !host.waitsForUser() {
				due = append(due, host)
			}
		}
		return tea.Batch(p.Ask(due...), p.tick())
	})
}

// Ask reads these hosts now. One that is being read already is asked again once it has answered.
func (p *Poller) Ask(hosts ...*Host) tea.Cmd {
	var cmds []tea.Cmd
	ctx, engine, answers := p.env.Context, p.env.Engine, p.answers
	for _, host := range hosts {
		host.askAgain = host.inFlight
		if host.inFlight {
			continue
		}
		host.inFlight = true
		p.pending++
		name := host.Name
		cmds = append(cmds, func() tea.Msg {
			select {
			case answers <- answer{host, engine.Overview(ctx, name)}:
			case <-ctx.Done():
			}
			return nil
		})
	}
	return tea.Batch(append(cmds, p.listen())...)
}

func (p *Poller) listen() tea.Cmd {
	if p.listening || p.pending == 0 {
		return nil
	}
	p.listening = true
	answers, pending := p.answers, p.pending
	return nav.Async(p.env, func(ctx context.Context) ([]answer, error) {
		var batch []answer
		var windowEnd <-chan time.Time
		for len(batch) < pending {
			select {
			case next := <-answers:
				batch = append(batch, next)
				if windowEnd == nil {
					windowEnd = time.After(batchWindow)
				}
			case <-windowEnd:
				return batch, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		return batch, nil
	}, p.recordBatch)
}

func (p *Poller) recordBatch(batch []answer, err error) tea.Cmd {
	if err != nil {
		return nil
	}
	p.listening = false
	p.pending -= len(batch)
	var changed, askAgain []*Host
	for _, next := range batch {
		if !slices.Contains(p.Hosts, next.host) {
			continue
		}
		next.host.Record(next.view)
		changed = append(changed, next.host)
		if next.host.askAgain && next.host.Err == nil {
			askAgain = append(askAgain, next.host)
		}
	}
	return tea.Batch(p.env.Broadcast(Changed{changed}), p.Ask(askAgain...))
}

// Record stores an answer, and backs off after a failure.
func (h *Host) Record(view inventory.Overview) {
	h.inFlight = false
	h.Answered = true
	h.Err = view.Err
	if view.Err != nil {
		h.failures++
		backoff := 1 << min(h.failures-1, 4)
		h.roundsToSkip = min(backoff-1, maxSkippedRounds)
		return
	}
	h.View = view
	h.Totals = view.Totals()
	h.failures = 0
	h.roundsToSkip = 0
}
