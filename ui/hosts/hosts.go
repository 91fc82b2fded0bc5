// Package hosts is the home screen: every configured host, or a welcome while there is none.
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
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
	"pvefleet/ui/survey"
	"pvefleet/ui/vms"
)

// Screen lists the hosts. It is drawn at once from the config, and filled in as each answers.
type Screen struct {
	env     *nav.Env
	survey  *survey.Survey
	table   *kit.Table[*survey.Host]
	filter  *kit.Search
	welcome *welcome
	// offered is set once a login has been asked for unbidden; more such boxes would be in the way.
	offered bool
}

// New does no I/O.
func New(env *nav.Env) *Screen {
	s := &Screen{env: env, survey: survey.New(env), table: newTable(env.Theme), welcome: newWelcome(env)}
	s.filter = kit.NewSearch(env.Theme, "filter", func(query string) {
		s.table.Filter(func(host *survey.Host) bool {
			words := append([]string{host.Name, host.Endpoint, stateLabel(host).Text}, host.Groups...)
			return kit.Matches(strings.ToLower(strings.Join(words, " ")), query)
		})
	})
	s.table.SetRows(s.survey.Hosts)
	return s
}

func (s *Screen) empty() bool { return len(s.survey.Hosts) == 0 }

func (s *Screen) Title() string {
	if s.empty() {
		return "Welcome"
	}
	return "Hosts"
}

func (s *Screen) Init() tea.Cmd  { return nil }
func (s *Screen) Typing() bool   { return s.filter.Typing() }
func (s *Screen) Moving() bool   { return s.survey.Waiting() > 0 }
func (s *Screen) WatchesSurvey() {}

func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case nav.Drawn: // and no sooner, or hundreds of TLS handshakes would take the CPU from the first frame
		return s.survey.Refresh()
	case nav.ConfigChanged:
		s.survey.Reload()
		s.table.SetRows(s.survey.Hosts)
		return s.survey.Refresh()
	case nav.Shown:
		// A login may have been given on another screen, and a missing one costs no request.
		locked := slices.DeleteFunc(slices.Clone(s.survey.Hosts), func(host *survey.Host) bool { return !nav.NeedsLogin(host.Err) })
		return tea.Batch(s.survey.Refresh(), s.survey.Ask(locked...))
	case survey.Changed:
		s.table.SetRows(s.survey.Hosts)
		if host, found := s.table.Current(); found && !s.offered && nav.NeedsLogin(host.Err) && s.env.Top() == s && !s.Typing() {
			s.offered = true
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
		return append(s.filter.Keys(), s.table.Keys()[:2]...)
	}
	host, found := s.table.Current()
	if !found {
		host = &survey.Host{}
	}
	const none = "No host matches the filter"
	one := func(keys, label, help string, do func(name string) tea.Cmd) kit.Binding {
		return kit.Bind(keys, label, help, func() tea.Cmd { return do(host.Name) }).Unless(!found, none)
	}
	enter := kit.Bind("enter", "VMs", "List its VMs; if it is not ready, log in or find out why", s.openVMs).Unless(!found, none)
	doctor := one("d", "doctor", "Check this host, and show the fix for what is wrong", s.env.OpenDoctor)
	switch {
	case s.table.Marks() > 0 || host.Err == nil:
	case nav.NeedsLogin(host.Err) || proxmox.KindOf(host.Err) == proxmox.Unauthorized && host.Secret == hostconfig.Credential{}:
		enter.Label, enter.Do = "log in", func() tea.Cmd { return s.logIn(host) }
	default:
		enter.Label, enter.Do, doctor.Label = "doctor", doctor.Do, ""
	}
	keys := []kit.Binding{
		kit.Bind("n", "new VM", "Make a new VM, on the selected hosts or this one", s.newVM).Unless(!found, none).
			Unless(s.table.Marks() == 0 && host.ReadOnly, "This host is read-only"),
		enter,
		kit.Bind("v", "all VMs", "List the VMs of every host", func() tea.Cmd { return s.env.Push(vms.New(s.env, s.survey, nil)) }),
	}
	return slices.Concat(keys, s.table.MarkKeys(), s.filter.Keys(), []kit.Binding{
		kit.Bind("o", "open", "Open a fleet file, and show its plan", s.openFile),
		kit.Bind("a", "add host", "Add a host", func() tea.Cmd { return s.env.OpenSetup("") }),
		doctor,
		one("e", "edit", "Edit this host", s.env.OpenSetup),
		one("D", "remove", "Remove this host from the config", s.remove).Dangerous(),
		kit.Bind("r", "refresh", "Ask every host again now", func() tea.Cmd {
			return tea.Batch(s.survey.Ask(s.survey.Hosts...), s.env.Flash("Asking "+wording.Count(len(s.survey.Hosts), "host")+" again"))
		}),
		kit.Bind("R", "", "Read config.toml again", func() tea.Cmd {
			return s.env.Reload(func() tea.Cmd { return s.env.Flash("Read " + s.env.ConfigPath) })
		}),
	}, s.table.Keys())
}

func (s *Screen) chosen() []string {
	var names []string
	for _, host := range s.table.Chosen() {
		names = append(names, host.Name)
	}
	return names
}

func (s *Screen) newVM() tea.Cmd   { return s.env.OpenForm(nav.FormStart{Hosts: s.chosen()}) }
func (s *Screen) openVMs() tea.Cmd { return s.env.Push(vms.New(s.env, s.survey, s.chosen())) }

func (s *Screen) logIn(host *survey.Host) tea.Cmd {
	return s.env.AskLogin(host.Name, host.Err, func() tea.Cmd {
		s.offered, host.Answered, host.Err = false, false, nil // a code may be wanted next
		return s.survey.Ask(host)
	})
}

func (s *Screen) remove(name string) tea.Cmd {
	ctx, saved := s.env.Context, s.env.Config
	erase := s.env.Attempt(name+" was not removed", func() error { return setup.Remove(ctx, saved, name) }, func() tea.Cmd {
		return s.env.Reload(func() tea.Cmd { return s.env.Flash("Removed " + name) })
	})
	return s.env.Ask(kit.Confirm{
		Title: "Remove " + name + "?", Verb: "remove", Danger: true, Yes: func() tea.Cmd { return erase },
		Lines: []string{"Its entry leaves " + textutil.Printable(saved.Path) + ", and its saved secret is deleted.", "Its VMs and its API token stay as they are."},
	})
}
