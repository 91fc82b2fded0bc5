package form

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/nav"
)

// askedAtOnce bounds the hosts that are read together, each of which takes a dozen requests.
const askedAtOnce = 16

// offers are the choices of the chosen hosts.
type offers struct {
	env    *nav.Env
	hosts  []string
	byHost map[string]*offer
	turns  chan struct{}
	heard  func() tea.Cmd
}

type offer struct {
	choices provision.Choices
	err     error
	cancel  context.CancelFunc // nil once the host has answered
}

func newOffers(env *nav.Env, heard func() tea.Cmd) *offers {
	return &offers{env: env, byHost: map[string]*offer{}, turns: make(chan struct{}, askedAtOnce), heard: heard}
}

// ask reads the hosts that are new among these, and forgets the others along with any answer still to come.
func (o *offers) ask(hosts []string) tea.Cmd {
	old := o.byHost
	o.hosts, o.byHost = hosts, make(map[string]*offer, len(hosts))
	var cmds []tea.Cmd
	for _, host := range hosts {
		if o.byHost[host] = old[host]; old[host] == nil {
			cmds = append(cmds, o.read(host))
		}
		delete(old, host)
	}
	for _, dropped := range old {
		if dropped.cancel != nil {
			dropped.cancel()
		}
	}
	return tea.Batch(cmds...)
}

func (o *offers) read(host string) tea.Cmd {
	ctx, cancel := context.WithCancel(o.env.Context)
	asked, engine, turns := &offer{cancel: cancel}, o.env.Engine, o.turns
	o.byHost[host] = asked
	work := func(context.Context) (provision.Choices, error) {
		defer cancel()
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
			return engine.Choices(ctx, host)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nav.Async(o.env, work, func(choices provision.Choices, err error) tea.Cmd {
		if o.byHost[host] != asked {
			return nil
		}
		*asked = offer{choices: choices, err: err}
		return o.heard()
	})
}

// forgetLogins lets hosts that lacked a secret be asked again: the review may have been given it.
func (o *offers) forgetLogins() {
	for host, answer := range o.byHost {
		if nav.NeedsLogin(answer.err) {
			delete(o.byHost, host)
		}
	}
}

// where lists the chosen hosts whose answer is of some kind.
func (o *offers) where(holds func(*offer) bool) []string {
	var hosts []string
	for _, host := range o.hosts {
		if answer := o.byHost[host]; answer != nil && holds(answer) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (o *offers) waiting() int {
	return len(o.where(func(answer *offer) bool { return answer.cancel != nil }))
}

func (o *offers) failed() []string {
	return o.where(func(answer *offer) bool { return answer.err != nil })
}

// lacking lists the hosts that have answered without a value.
func (o *offers) lacking(source model.ChoiceSource, value string) []string {
	return o.where(func(answer *offer) bool {
		return answer.choices != nil && !slices.ContainsFunc(answer.choices[source], func(c provision.Choice) bool { return c.Value == value })
	})
}

// all gives each value of any chosen host once. It is a default only if every host that answered has it as its own.
func (o *offers) all(source model.ChoiceSource) []provision.Choice {
	var all []provision.Choice
	defaults := map[string]int{}
	answered := o.where(func(answer *offer) bool { return answer.choices != nil })
	for _, host := range answered {
		for _, choice := range o.byHost[host].choices[source] {
			if _, seen := defaults[choice.Value]; !seen {
				all, defaults[choice.Value] = append(all, choice), 0
			}
			if choice.Default {
				defaults[choice.Value]++
			}
		}
	}
	for i := range all {
		all[i].Default = defaults[all[i].Value] == len(answered)
	}
	return all
}

func (o *offers) nodes() map[string][]string {
	nodes := map[string][]string{}
	for host, answer := range o.byHost {
		for _, node := range answer.choices[model.SourceNodes] {
			nodes[host] = append(nodes[host], node.Value)
		}
	}
	return nodes
}
