package form

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/nav"
)

// maxParallelHosts bounds the hosts that are read together, each of which takes a dozen requests.
const maxParallelHosts = 16

// hostChoices reads what the chosen hosts offer for fields such as the storage and the bridge.
type hostChoices struct {
	env       *nav.Env
	hosts     []string
	byHost    map[string]*hostAnswer
	semaphore chan struct{}
	onAnswer  func() tea.Cmd
}

type hostAnswer struct {
	choices plan.Choices
	err     error
	cancel  context.CancelFunc // nil once the host has answered
}

func newHostChoices(env *nav.Env, onAnswer func() tea.Cmd) *hostChoices {
	return &hostChoices{
		env:       env,
		byHost:    map[string]*hostAnswer{},
		semaphore: make(chan struct{}, maxParallelHosts),
		onAnswer:  onAnswer,
	}
}

// ask reads the hosts that are new among these, and forgets the others along with any answer still to come.
func (h *hostChoices) ask(hosts []string) tea.Cmd {
	old := h.byHost
	h.hosts = hosts
	h.byHost = make(map[string]*hostAnswer, len(hosts))
	var cmds []tea.Cmd
	for _, host := range hosts {
		h.byHost[host] = old[host]
		if old[host] == nil {
			cmds = append(cmds, h.read(host))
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

func (h *hostChoices) read(host string) tea.Cmd {
	ctx, cancel := context.WithCancel(h.env.Context)
	engine, semaphore := h.env.Engine, h.semaphore
	asked := &hostAnswer{cancel: cancel}
	h.byHost[host] = asked
	work := func(context.Context) (plan.Choices, error) {
		defer cancel()
		select {
		case semaphore <- struct{}{}:
			defer func() { <-semaphore }()
			return engine.Choices(ctx, host)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nav.Async(h.env, work, func(choices plan.Choices, err error) tea.Cmd {
		if h.byHost[host] != asked {
			return nil
		}
		*asked = hostAnswer{choices: choices, err: err}
		return h.onAnswer()
	})
}

// forgetLogins lets hosts that lacked a secret be asked again: the review may have been given it.
func (h *hostChoices) forgetLogins() {
	for host, answer := range h.byHost {
		if nav.NeedsLogin(answer.err) {
			delete(h.byHost, host)
		}
	}
}

// hostsWhere lists the chosen hosts whose answer meets a condition.
func (h *hostChoices) hostsWhere(holds func(*hostAnswer) bool) []string {
	var hosts []string
	for _, host := range h.hosts {
		if answer := h.byHost[host]; answer != nil && holds(answer) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (h *hostChoices) waiting() int {
	return len(h.hostsWhere(func(answer *hostAnswer) bool { return answer.cancel != nil }))
}

func (h *hostChoices) failed() []string {
	return h.hostsWhere(func(answer *hostAnswer) bool { return answer.err != nil })
}

// lacking lists the hosts that have answered without a value.
func (h *hostChoices) lacking(source model.ChoiceSource, value string) []string {
	return h.hostsWhere(func(answer *hostAnswer) bool {
		isValue := func(choice plan.Choice) bool { return choice.Value == value }
		return answer.choices != nil && !slices.ContainsFunc(answer.choices[source], isValue)
	})
}

// all gives each value of any chosen host once. It is a default only if every host that answered has it as its own.
func (h *hostChoices) all(source model.ChoiceSource) []plan.Choice {
	var all []plan.Choice
	defaults := map[string]int{}
	answered := h.hostsWhere(func(answer *hostAnswer) bool { return answer.choices != nil })
	for _, host := range answered {
		for _, choice := range h.byHost[host].choices[source] {
			if _, seen := defaults[choice.Value]; !seen {
				all = append(all, choice)
				defaults[choice.Value] = 0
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

func (h *hostChoices) nodes() map[string][]string {
	nodes := map[string][]string{}
	for host, answer := range h.byHost {
		for _, node := range answer.choices[model.SourceNodes] {
			nodes[host] = append(nodes[host], node.Value)
		}
	}
	return nodes
}
