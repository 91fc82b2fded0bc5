// Package review is the screen that shows a plan before it is run.
//
// Push [New] for a request from the form, or [File] for a fleet file. The screen plans in the background, plans again
// whenever the user changes the request or comes back to it, and hands the plan to package run.
package review

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/writeback"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
	"pvefleet/ui/run"
)

type tab int

const (
	tabPlan tab = iota
	tabValues
	tabCloudInit
	tabCount
)

// preview is the rendered cloud-init of one item.
type preview struct {
	files []cloudinit.File
	err   error
	lines []string // cached for width, because the files can be large
	width int
}

// Screen plans a request, shows what would be done, and runs it.
type Screen struct {
	env     *nav.Env
	path    string // of the fleet file, which is read for every plan; empty for a request from the form
	request plan.Request

	cancelPlanning context.CancelFunc // nil unless a plan is being made
	generation     int                // counts the requests, so that the reply to an outdated one is dropped
	waitNotice     string             // why planning has to wait
	plan           *plan.Plan
	err            error
	loginAsked     map[string]bool // by host

	table    *kit.Table[*row]
	tab      tab
	previews map[int]*preview
	text     *kit.Text
	search   *kit.Search
	zoomed   bool
}

// New reviews a request.
func New(env *nav.Env, request plan.Request) *Screen {
	s := &Screen{
		env:        env,
		request:    request,
		table:      newTable(env.Theme),
		text:       kit.NewText(env.Theme),
		loginAsked: map[string]bool{},
	}
	s.search = kit.NewSearch(env.Theme, "search", func(query string) {
		s.zoomed = s.zoomed || query != ""
		s.text.Find(query)
	})
	return s
}

// File reviews a fleet file, with the rest of a request.
func File(env *nav.Env, path string, request plan.Request) *Screen {
	s := New(env, request)
	s.path = path
	return s
}

func (s *Screen) Title() string {
	if s.path == "" {
		return "Review"
	}
	return "Review " + filepath.Base(s.path)
}

func (s *Screen) Init() tea.Cmd { return s.replan() }
func (s *Screen) Typing() bool  { return s.search.Typing() }
func (s *Screen) Moving() bool  { return s.cancelPlanning != nil }

// Close gives up the planning under way.
func (s *Screen) Close() {
	if s.cancelPlanning != nil {
		s.cancelPlanning()
		s.cancelPlanning = nil
	}
	s.generation++
}

func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	if _, shown := msg.(nav.Shown); shown {
		return s.replan() // A run or an edit has made the plan stale.
	}
	s.search.Update(msg)
	return nil
}

// planned is a plan, and the request with the fleet that was read for it.
type planned struct {
	request plan.Request
	plan    *plan.Plan
}

func (s *Screen) replan() tea.Cmd {
	s.Close()
	ctx, cancel := context.WithCancel(s.env.Context)
	s.cancelPlanning = cancel
	s.waitNotice = ""
	// The work runs off the event loop, so it gets copies.
	generation, engine, path, request := s.generation, s.env.Engine, s.path, s.request
	notices := make(chan string, 1)
	work := func(context.Context) (planned, error) {
		defer cancel()
		return loadAndPlan(ctx, engine, path, request, notices)
	}
	done := func(result planned, err error) tea.Cmd {
		if generation != s.generation {
			return nil
		}
		return s.showPlan(result, err)
	}
	return tea.Batch(s.listenForNotices(ctx, notices), nav.Async(s.env, work, done))
}

// loadAndPlan reads the fleet file, if there is one, and plans the request.
func loadAndPlan(
	ctx context.Context, engine *provision.Engine, path string, request plan.Request, notices chan<- string,
) (result planned, err error) {
	if path != "" {
		request.Fleet, err = config.LoadFleet(path)
		if problems, isProblems := errors.AsType[model.Problems](err); isProblems {
			return result, plan.AllProblems(problems, engine.Config(), request)
		}
		if err != nil {
			return result, err
		}
	}
	result.request = request
	request.Notify = func(notice string) {
		select {
		case notices <- notice:
		default:
		}
	}
	result.plan, err = engine.Plan(ctx, request)
	return result, err
}

func (s *Screen) showPlan(result planned, err error) tea.Cmd {
	s.cancelPlanning = nil
	s.err = err
	s.previews = map[int]*preview{}
	if err != nil {
		s.plan = nil
		s.table.SetRows(nil)
		return nil
	}
	s.plan = result.plan
	s.request = result.request
	s.table.SetRows(planRows(s.plan))
	return tea.Batch(s.askLogin(), s.loadPreview())
}

// listenForNotices shows why planning has to wait.
func (s *Screen) listenForNotices(ctx context.Context, notices <-chan string) tea.Cmd {
	return func() tea.Msg {
		select {
		case notice := <-notices:
			return nav.Then(func() tea.Cmd {
				s.waitNotice = notice
				return s.listenForNotices(ctx, notices)
			})
		case <-ctx.Done():
			return nil
		}
	}
}

// askLogin asks for the secret or code of the first host that needs one, unless the user has declined to give it.
func (s *Screen) askLogin() tea.Cmd {
	for _, host := range s.plan.Hosts {
		if host.Needed && nav.NeedsLogin(host.Err) && !s.loginAsked[host.Name] && s.env.Top() == s {
			s.loginAsked[host.Name] = true
			return s.env.AskLogin(host.Name, host.Err, func() tea.Cmd {
				delete(s.loginAsked, host.Name)
				return s.replan()
			})
		}
	}
	return nil
}

// currentItem is the item under the cursor and its index in the plan. It is nil on a finding.
func (s *Screen) currentItem() (*plan.Item, int) {
	if r, found := s.table.Current(); found && r.item != nil {
		return r.item, r.index
	}
	return nil, -1
}

func (s *Screen) loadPreview() tea.Cmd {
	item, index := s.currentItem()
	_, requested := s.previews[index]
	if s.tab != tabCloudInit || item == nil || requested {
		return nil
	}
	current, previews := s.plan, s.previews
	previews[index] = nil
	render := func(context.Context) ([]cloudinit.File, error) { return current.Preview(index) }
	return nav.Async(s.env, render, func(files []cloudinit.File, err error) tea.Cmd {
		previews[index] = &preview{files: files, err: err}
		return nil
	})
}

func (s *Screen) startRun() tea.Cmd {
	engine, request := s.env.Engine, s.request
	var unsaved *model.Fleet
	if request.Edit == nil && s.plan.Fleet == "" {
		unsaved = request.Fleet
	}
	return run.Start(s.env, s.plan, run.Options{
		Unsaved: unsaved,
		Edits:   writeback.Changes(request, s.plan),
		Replan: func(ctx context.Context, failed []inventory.VM) (*plan.Plan, error) {
			return engine.Plan(ctx, retryRequest(request, failed))
		},
		// Coming back to this screen must not rebuild, replace or adopt the same VMs again.
		Started: func() {
			s.request.Replace = nil
			s.request.Rebuild = nil
			s.request.Adopt = nil
		},
	})
}

// retryRequest narrows a request to the VMs that failed.
func retryRequest(request plan.Request, failed []inventory.VM) plan.Request {
	if len(failed) == 0 {
		request.Replace, request.Rebuild = nil, nil // Only a host failed, so these VMs have been replaced already.
		return request
	}
	request.Only = nil
	for _, vm := range failed {
		request.Only = append(request.Only, vm.Name)
	}
	succeeded := func(name string) bool { return !slices.Contains(request.Only, name) }
	request.Replace = slices.DeleteFunc(slices.Clone(request.Replace), succeeded)
	request.Rebuild = slices.DeleteFunc(slices.Clone(request.Rebuild), succeeded)
	request.Adopt = slices.DeleteFunc(slices.Clone(request.Adopt), succeeded)
	return request
}
