// Package hosts is the home screen. It lists every configured host, or shows a welcome while there is none.
//
// [New] makes the screen at the bottom of the stack. It owns the poller, which it shares with the VM screens.
package hosts

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
	"pvefleet/ui/runs"
	"pvefleet/ui/vms"
)

// Screen lists the hosts. It is drawn at once from the config, and filled in as each answers.
type Screen struct {
	env        *nav.Env
	poller     *hostpoll.Poller
	table      *kit.Table[*hostpoll.Host]
	filter     *kit.Search
	welcome    *welcome
	latestRuns *runs.Latest
	// loginAsked is set once a login dialog has opened by itself, because more of them would be in the way.
	loginAsked bool
}

// New does no I/O.
func New(env *nav.Env) *Screen {
	s := &Screen{env: env, poller: hostpoll.New(env), table: newTable(env.Theme), welcome: newWelcome(env)}
	s.filter = kit.NewSearch(env.Theme, "filter", func(query string) {
		keep, _ := filterable(s.poller.Names()).Compile(query, s.poller.Hosts)
		s.table.Filter(keep)
	})
	s.filter.Suggest("a name, or group:lab  state:online  !word")
	s.latestRuns = runs.NewLatest(env)
	s.table.SetRows(s.poller.Hosts)
	return s
}

// filterable says what the words of the filter match.
func filterable(hostNames []string) kit.Filterable[*hostpoll.Host] {
	return kit.Filterable[*hostpoll.Host]{
		Name: func(host *hostpoll.Host) string { return host.Name },
		Text: func(host *hostpoll.Host) string {
			words := append([]string{host.Name, host.Endpoint, stateLabel(host).Text}, host.Groups...)
			return strings.ToLower(strings.Join(words, " "))
		},
		Fields: map[string]func(*hostpoll.Host) []string{
			"host":  func(host *hostpoll.Host) []string { return []string{host.Name} },
			"group": func(host *hostpoll.Host) []string { return host.Groups },
			"state": func(host *hostpoll.Host) []string { return []string{stateLabel(host).Text} },
		},
		WholeWords: hostNames,
	}
}

func (s *Screen) empty() bool { return len(s.poller.Hosts) == 0 }

func (s *Screen) Title() string {
	if s.empty() {
		return "Welcome"
	}
	return "Hosts"
}

func (s *Screen) Init() tea.Cmd { return nil }
func (s *Screen) Typing() bool  { return s.filter.Typing() }
func (s *Screen) Moving() bool  { return s.poller.Waiting() > 0 }
func (s *Screen) ShowsHosts()   {}

func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case nav.Drawn: // Any sooner, and hundreds of TLS handshakes would take the CPU from the first frame.
		return tea.Batch(s.poller.Refresh(), s.latestRuns.Watch(s))
	case nav.ConfigChanged:
		s.poller.Reload()
		s.table.SetRows(s.poller.Hosts)
		return s.poller.Refresh()
	case nav.Shown:
		// A login may have been given on another screen, and a missing one costs no request.
		locked := slices.DeleteFunc(slices.Clone(s.poller.Hosts), func(host *hostpoll.Host) bool {
			return !nav.NeedsLogin(host.Err)
		})
		return tea.Batch(s.poller.Refresh(), s.poller.Ask(locked...), s.latestRuns.Watch(s))
	case hostpoll.Changed:
		s.table.SetRows(s.poller.Hosts)
		host, found := s.table.Current()
		idle := s.env.Top() == s && !s.Typing()
		if found && idle && !s.loginAsked && nav.NeedsLogin(host.Err) {
			s.loginAsked = true
			return s.logIn(host)
		}
	default:
		s.filter.Update(msg)
	}
	return nil
}

func (s *Screen) Keys() []kit.Binding {
	if s.empty() {
		return s.welcome.keys()
	}
	if s.Typing() {
		return append(s.filter.Keys(), s.table.ArrowKeys()...)
	}
	host, found := s.table.Current()
	if !found {
		host = &hostpoll.Host{}
	}
	const noHost = "No host matches the filter"
	onHost := func(keys, label, help string, do func(name string) tea.Cmd) kit.Binding {
		return kit.Bind(keys, label, help, func() tea.Cmd { return do(host.Name) }).Unless(!found, noHost)
	}
	newVM := kit.Bind("n", "new VM", "Make a new VM, on the selected hosts or this one", s.newVM).
		Unless(!found, noHost).
		Unless(s.table.Marks() == 0 && host.ReadOnly, "This host is read-only")
	enter := kit.Bind("enter", "VMs", "List its VMs; if it is not ready, log in or find out why", s.openVMs).
		Unless(!found, noHost)
	doctor := onHost("d", "doctor", "Check this host, and show the fix for what is wrong", s.env.OpenDoctor)
	typedSecretRefused := proxmox.KindOf(host.Err) == proxmox.Unauthorized && host.Secret == hostconfig.Credential{}
	switch {
	case s.table.Marks() > 0 || host.Err == nil:
	case nav.NeedsLogin(host.Err) || typedSecretRefused:
		enter.Label = "log in"
		enter.Do = func() tea.Cmd { return s.logIn(host) }
	default:
		enter.Label = doctor.Label
		enter.Do = doctor.Do
		doctor.Label = "" // The footer shows it once.
	}
	allVMs := kit.Bind("v", "all VMs", "List the VMs of every host", func() tea.Cmd {
		return s.env.Push(vms.New(s.env, s.poller, nil))
	})
	return slices.Concat([]kit.Binding{newVM, enter, allVMs}, s.table.MarkKeys(), s.filter.Keys(), []kit.Binding{
		kit.Bind("o", "open", "Open a fleet file, and show its plan", s.openFile),
		kit.Bind("a", "add host", "Add a host", func() tea.Cmd { return s.env.OpenSetup("") }),
		doctor,
		s.latestRuns.Key(),
		onHost("e", "edit", "Edit this host", s.env.OpenSetup),
		onHost("D", "remove", "Remove this host from the config", s.remove).Dangerous(),
		kit.Bind("r", "refresh", "Ask every host again now", s.askAllHosts),
		kit.Bind("C", "", "Read config.toml again", func() tea.Cmd {
			return s.env.Reload(func() tea.Cmd { return s.env.Flash("Read " + s.env.ConfigPath) })
		}),
	}, s.table.Keys())
}

func (s *Screen) askAllHosts() tea.Cmd {
	hosts := s.poller.Hosts
	return tea.Batch(s.poller.Reread(hosts...), s.env.Flash("Asking "+wording.Count(len(hosts), "host")+" again"))
}

func (s *Screen) chosen() []string {
	var names []string
	for _, host := range s.table.Chosen() {
		names = append(names, host.Name)
	}
	return names
}

func (s *Screen) newVM() tea.Cmd   { return s.env.OpenForm(nav.FormStart{Hosts: s.chosen()}) }
func (s *Screen) openVMs() tea.Cmd { return s.env.Push(vms.New(s.env, s.poller, s.chosen())) }

func (s *Screen) logIn(host *hostpoll.Host) tea.Cmd {
	return s.env.AskLogin(host.Name, host.Err, func() tea.Cmd {
		s.loginAsked = false // The host may want a code next.
		host.Answered = false
		host.Err = nil
		return s.poller.Ask(host)
	})
}

func (s *Screen) remove(name string) tea.Cmd {
	ctx, saved := s.env.Context, s.env.Config
	work := func() error { return setup.Remove(ctx, saved, name) }
	removeHost := s.env.Attempt(name+" was not removed", work, func() tea.Cmd {
		return s.env.Reload(func() tea.Cmd { return s.env.Flash("Removed " + name) })
	})
	return s.env.Ask(kit.Confirm{
		Title: "Remove " + name + "?", Verb: "remove", Danger: true, Yes: func() tea.Cmd { return removeHost },
		Lines: []string{
			"Its entry leaves " + textutil.Printable(saved.Path) + ", and its saved secret is deleted.",
			"Its VMs and its API token stay as they are.",
		},
	})
}
