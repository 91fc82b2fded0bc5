package uitest

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// Env is an environment with a temporary state folder; with a nil config, its config.toml is yet to be written.
// Each route opens a Placeholder that says what was opened: "Review opened", "Form opened for [pve1]",
// "Set-up opened for pve1", "Doctor opened for pve1". Replace one to see its arguments.
func Env(t testing.TB, cfg *model.Config) *nav.Env {
	path := filepath.Join(t.TempDir(), "config.toml")
	if cfg != nil && cfg.Path != "" {
		path = cfg.Path
	}
	env := nav.NewEnv(t.Context(), cfg, path, t.TempDir())
	t.Cleanup(env.Close)
	env.Routes = nav.Routes{
		Review: func(*nav.Env, plan.Request) nav.Screen { return Placeholder("Review", "Review opened") },
		Form: func(_ *nav.Env, start nav.FormStart) nav.Screen {
			return Placeholder("Form", fmt.Sprint("Form opened for ", start.Hosts))
		},
		Setup:  func(_ *nav.Env, host string) nav.Screen { return Placeholder("Set-up", "Set-up opened for "+host) },
		Doctor: func(_ *nav.Env, host string) nav.Screen { return Placeholder("Doctor", "Doctor opened for "+host) },
	}
	return env
}

// Screen runs one screen inside the real frame, over a home that says "Home is shown".
// Once it runs, env belongs to the program.
func Screen(t testing.TB, window Window, env *nav.Env, open func(*nav.Env) nav.Screen) *Terminal {
	t.Helper()
	screen := open(env)
	CheckKeys(t, screen.Keys())
	shell := nav.NewShell(env, Placeholder("Hosts", "Home is shown"), screen)
	term := Start(t, window, func(ctx context.Context, in io.Reader, out io.Writer, options []tea.ProgramOption) error {
		options = append(options, tea.WithContext(ctx), tea.WithInput(in), tea.WithOutput(out), tea.WithoutSignalHandler())
		_, err := tea.NewProgram(shell, options...).Run()
		return err
	})
	term.WaitFor("pvefleet")
	return term
}

// CheckKeys fails the test if a key table binds a key twice, or has a row without help or an action.
func CheckKeys(t testing.TB, table []kit.Binding) {
	t.Helper()
	bound := map[string]string{}
	for _, binding := range table {
		if binding.Help == "" || binding.Do == nil || len(binding.Keys) == 0 {
			t.Errorf("the row for %q needs keys, help and an action", binding.Keys)
		}
		for _, key := range binding.Keys {
			if other, twice := bound[key]; twice {
				t.Errorf("%q is bound to both %q and %q", key, other, binding.Help)
			}
			bound[key] = binding.Help
		}
	}
}

// Placeholder is a screen that shows one line.
func Placeholder(title, text string) nav.Screen { return &placeholder{title, text} }

type placeholder struct{ title, text string }

func (p *placeholder) Title() string          { return p.title }
func (p *placeholder) Init() tea.Cmd          { return nil }
func (p *placeholder) Update(tea.Msg) tea.Cmd { return nil }
func (p *placeholder) Keys() []kit.Binding    { return nil }
func (p *placeholder) View(int, int) kit.View { return kit.View{Lines: []string{p.text}} }
