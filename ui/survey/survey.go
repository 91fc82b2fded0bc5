// Package survey keeps what is known of every host up to date, for the screens that list hosts and VMs.
package survey

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/nav"
)

const (
	interval = 5 * time.Second
	// gather is how long answers are collected, so that a hundred hosts cost a few frames and not a hundred.
	gather = 25 * time.Millisecond
	// longestRest is the most rounds that a failing host sits out.
	longestRest = 11
)

// Host is a configured host and its last answer.
type Host struct {
	model.Host
	View     provision.HostView // the last that could be read
	Totals   provision.Totals
	Err      error // why the latest look failed; View is then stale or empty
	Answered bool  // for good or ill

	busy, again    bool
	failures, rest int
}

// Up reports whether the latest look went well.
func (h *Host) Up() bool { return h.Answered && h.Err == nil }

// Changed is sent to every screen when hosts have answered.
type Changed struct{ Hosts []*Host }

// Watcher is a screen that shows the survey. Hosts are asked again only while one is in view.
type Watcher interface{ WatchesSurvey() }

type answer struct {
	host *Host
	view provision.HostView
}

// Survey asks each host on its own, never twice at once, and less often while it fails.
type Survey struct {
	Hosts []*Host // in the order of the config

	env                *nav.Env
	answers            chan answer
	awaited            int
	listening, ticking bool
}

// New does no I/O: Refresh starts the asking.
func New(env *nav.Env) *Survey {
	survey := &Survey{env: env, answers: make(chan answer)}
	survey.Reload()
	return survey
}

// Reload takes the hosts from the config again, and forgets their answers.
func (s *Survey) Reload() {
	s.Hosts = make([]*Host, len(s.env.Config.Hosts))
	for i, host := range s.env.Config.Hosts {
		s.Hosts[i] = &Host{Host: host}
	}
}

// Waiting counts the hosts that have yet to answer for the first time.
func (s *Survey) Waiting() int {
	count := 0
	for _, host := range s.Hosts {
		if !host.Answered {
			count++
		}
	}
	return count
}

// Refresh asks every host now, but for those that wait for the user, and keeps the rounds going.
func (s *Survey) Refresh() tea.Cmd {
	return tea.Batch(s.Ask(slices.DeleteFunc(slices.Clone(s.Hosts), (*Host).waitsForUser)...), s.tick())
}

// waitsForUser keeps a refused login from being sent over and over, which could lock the account.
func (h *Host) waitsForUser() bool {
	return nav.NeedsLogin(h.Err) || proxmox.KindOf(h.Err) == proxmox.Unauthorized
}

func (s *Survey) tick() tea.Cmd {
	if s.ticking {
		return nil
	}
	s.ticking = true
	return nav.After(interval, func() tea.Cmd {
		s.ticking = false
		if _, watched := s.env.Top().(Watcher); !watched {
			return nil
		}
		var due []*Host
		for _, host := range s.Hosts {
			if host.rest--; host.rest < 0 && !host.busy && !host.waitsForUser() {
				due = append(due, host)
			}
		}
		return tea.Batch(s.Ask(due...), s.tick())
	})
}

// Ask looks at these hosts now; one that is being looked at is asked again once it has answered.
func (s *Survey) Ask(hosts ...*Host) tea.Cmd {
	var cmds []tea.Cmd
	ctx, engine, answers := s.env.Context, s.env.Engine, s.answers
	for _, host := range hosts {
		if host.again = host.busy; host.busy {
			continue
		}
		host.busy = true
		s.awaited++
		name := host.Name
		cmds = append(cmds, func() tea.Msg {
			select {
			case answers <- answer{host, engine.Look(ctx, name)}:
			case <-ctx.Done():
			}
			return nil
		})
	}
	return tea.Batch(append(cmds, s.listen())...)
}

func (s *Survey) listen() tea.Cmd {
	if s.listening || s.awaited == 0 {
		return nil
	}
	s.listening = true
	answers, awaited := s.answers, s.awaited
	return nav.Async(s.env, func(ctx context.Context) ([]answer, error) {
		var batch []answer
		var enough <-chan time.Time
		for len(batch) < awaited {
			select {
			case next := <-answers:
				if batch = append(batch, next); enough == nil {
					enough = time.After(gather)
				}
			case <-enough:
				return batch, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		return batch, nil
	}, s.take)
}

func (s *Survey) take(batch []answer, err error) tea.Cmd {
	if err != nil {
		return nil
	}
	s.listening, s.awaited = false, s.awaited-len(batch)
	var changed, again []*Host
	for _, next := range batch {
		if !slices.Contains(s.Hosts, next.host) {
			continue
		}
		next.host.Take(next.view)
		changed = append(changed, next.host)
		if next.host.again && next.host.Err == nil {
			again = append(again, next.host)
		}
	}
	return tea.Batch(s.env.Broadcast(Changed{changed}), s.Ask(again...))
}

// Take records an answer.
func (h *Host) Take(view provision.HostView) {
	h.busy, h.Answered, h.Err = false, true, view.Err
	if view.Err != nil {
		h.failures++
		h.rest = min(1<<min(h.failures-1, 4)-1, longestRest)
		return
	}
	h.View, h.Totals, h.failures, h.rest = view, view.Totals(), 0, 0
}
