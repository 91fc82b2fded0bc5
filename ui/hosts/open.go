package hosts

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
	"pvefleet/ui/review"
)

// openFile offers the TOML files here and one folder down, or takes any path.
func (s *Screen) openFile() tea.Cmd {
	configPath := s.env.ConfigPath
	find := func(context.Context) ([]kit.Option, error) {
		var options []kit.Option
		for _, path := range nav.FleetFiles(".", configPath) {
			options = append(options, kit.Option{Value: path})
		}
		return options, nil
	}
	open := func(path string) tea.Cmd { return s.env.Push(review.File(s.env, kit.Path(path), plan.Request{})) }
	return nav.Async(s.env, find, func(options []kit.Option, _ error) tea.Cmd {
		const title = "Open a fleet file"
		if len(options) == 0 {
			return s.env.Ask(kit.Prompt{
				Title:       title,
				Lines:       []string{"There is none in this folder. Type its path."},
				Placeholder: "fleet.toml",
				Check:       kit.Required("path"),
				Done:        open,
			})
		}
		return s.env.Ask(kit.Pick{Title: title, Options: options, Other: true, Done: func(paths []string) tea.Cmd {
			return open(paths[0])
		}})
	})
}
