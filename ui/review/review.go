// Package review is the screen that shows a plan before it is run.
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
	"pvefleet/proxmox/provision"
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

type preview struct {
	files []cloudinit.File
	err   error
	lines []string // as drawn for width, since the files can be large
	width int
}

// Screen plans a request, shows what would be done, and runs it.
type Screen struct {
	env     *nav.Env
	path    string // of the fleet file, which is read for every plan; empty for a request from the form
	request provision.Request

	cancel   context.CancelFunc // of the planning under way, if any
	asked    int
	waitsFor string
	plan     *provision.Plan
	err      error
	offered  map[string]bool // hosts whose login has been asked for

	table    *kit.Table[*row]
	tab      tab
	previews map[int]*preview
	text     *kit.Text
	search   *kit.Search
	zoomed   bool
}

// New reviews a request.
func New(env *nav.Env, request provision.Request) *Screen {
	s := &Screen{env: env, request: request, table: newTable(env.Theme), text: kit.NewText(env.Theme), offered: map[string]bool{}}
	s.search = kit.NewSearch(env.Theme, "search", func(query string) {
		s.zoomed = s.zoomed || query != ""
		s.text.Find(query)
	})
	return s
}

// File reviews a fleet file, with the rest of a request.
func File(env *nav.Env, path string, request provision.Request) *Screen {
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
func (s *Screen) Moving() bool  { return s.cancel != nil }

// Close gives up the planning under way.
func (s *Screen) Close() {
	if s.cancel != nil {
		s.cancel()
		s.cancel = nil
	}
	s.asked++
}

func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	if _, shown := msg.(nav.Shown); shown {
		return s.replan() // a run or an edit has made the plan stale
	}
	s.search.Update(msg)
	return nil
}

type planned struct {
	request provision.Request
	plan    *provision.Plan
}

func (s *Screen) replan() tea.Cmd {
	s.Close()
	ctx, cancel := context.WithCancel(s.env.Context)
	s.cancel, s.waitsFor = cancel, ""
	asked, engine, path, request := s.asked, s.env.Engine, s.path, s.request
	notices := make(chan string, 1)
	work := func(context.Context) (result planned, err error) {
		defer cancel()
		if path != "" {
			if request.Fleet, err = config.LoadFleet(path); err != nil {
				if problems, listed := errors.AsType[model.Problems](err); listed {
					err = provision.AllProblems(problems, engine.Config(), request)
				}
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
	return tea.Batch(s.hear(ctx, notices), nav.Async(s.env, work, func(result planned, err error) tea.Cmd {
		if asked != s.asked {
			return nil
		}
		s.cancel, s.plan, s.err, s.previews = nil, result.plan, err, map[int]*preview{}
		if err != nil {
			s.plan = nil
			s.table.SetRows(nil)
			return nil
		}
		s.request = result.request
		s.table.SetRows(rows(s.plan))
		return tea.Batch(s.offerLogin(), s.loadPreview())
	}))
}

// hear shows why planning has to wait.
func (s *Screen) hear(ctx context.Context, notices <-chan string) tea.Cmd {
	return func() tea.Msg {
		select {
		case notice := <-notices:
			return nav.Then(func() tea.Cmd {
				s.waitsFor = notice
				return s.hear(ctx, notices)
			})
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Screen) offerLogin() tea.Cmd {
	for _, host := range s.plan.Hosts {
		if host.Needed && nav.NeedsLogin(host.Err) && !s.offered[host.Name] && s.env.Top() == s {
			s.offered[host.Name] = true
			return s.env.AskLogin(host.Name, host.Err, func() tea.Cmd {
				delete(s.offered, host.Name)
				return s.replan()
			})
		}
	}
	return nil
}

func (s *Screen) item() (*provision.Item, int) {
	if r, found := s.table.Current(); found && r.item != nil {
		return r.item, r.index
	}
	return nil, -1
}

func (s *Screen) loadPreview() tea.Cmd {
	item, index := s.item()
	if _, asked := s.previews[index]; s.tab != tabCloudInit || item == nil || asked {
		return nil
	}
	plan, previews := s.plan, s.previews
	previews[index] = nil
	return nav.Async(s.env, func(context.Context) ([]cloudinit.File, error) { return plan.Preview(index) }, func(files []cloudinit.File, err error) tea.Cmd {
		previews[index] = &preview{files: files, err: err}
		return nil
	})
}

func (s *Screen) apply() tea.Cmd {
	engine, request := s.env.Engine, s.request
	return run.Offer(s.env, s.plan, run.Options{Replan: func(ctx context.Context, failed []provision.VM) (*provision.Plan, error) {
		return engine.Plan(ctx, only(request, failed))
	}, Started: func() { s.request.Replace, s.request.Adopt = nil, nil }})
}

// only narrows a request to some of its VMs.
func only(request provision.Request, vms []provision.VM) provision.Request {
	if len(vms) == 0 {
		request.Replace = nil // they have been
		return request
	}
	request.Only = nil
	for _, vm := range vms {
		request.Only = append(request.Only, vm.Name)
	}
	others := func(name string) bool { return !slices.Contains(request.Only, name) }
	request.Replace = slices.DeleteFunc(slices.Clone(request.Replace), others)
	request.Adopt = slices.DeleteFunc(slices.Clone(request.Adopt), others)
	return request
}
