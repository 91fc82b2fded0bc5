package run

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/provision"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
)

func (s *Screen) Keys() []kit.Binding {
	switch {
	case s.Typing():
		return s.search.Keys()
	case s.results != nil && !s.showLogs:
		return s.resultKeys()
	default:
		return s.logKeys()
	}
}

func (s *Screen) logKeys() []kit.Binding {
	log, ended, alone := s.pane().log, s.results != nil, len(s.panes) == 1
	const oneHost = "There is only one host"
	follow := kit.Act("f space", "pause", "Pause this host's log, or follow it again", func() { log.Follow = !log.Follow })
	if !log.Follow {
		follow.Label = "follow"
	}
	zoom := kit.Act("z enter", "zoom", "Give this host the whole window, or show all again", func() { s.zoomed = !s.zoomed }).Unless(alone, oneHost)
	if s.zoomed {
		zoom.Label = "all hosts"
	}
	turn := func(by int) func() {
		return func() {
			log.Find("")
			s.focus = (s.focus + by + len(s.panes)) % len(s.panes)
			s.pane().log.Find(s.search.Query())
		}
	}
	next, previous := kit.Act("tab right", "next host", "To the next host", turn(1)), kit.Act("shift+tab left", "", "To the host before", turn(-1))
	scroll := log.Keys()
	if !s.zoomed && !alone {
		next.Keys, previous.Keys = append(next.Keys, scroll[1].Keys...), append(previous.Keys, scroll[0].Keys...)
		scroll = scroll[2:]
	}
	keys := slices.Concat(log.MatchKeys(), []kit.Binding{next.Unless(alone, oneHost), previous.Unless(alone, oneHost), zoom, follow}, s.search.Keys(), []kit.Binding{
		s.saveKey(),
		kit.Act("l", "results", "Show the results", func() { s.showLogs = false }).Unless(!ended, "The run has not ended"),
		kit.Act("x", "skip waits", "Stop waiting for addresses and first boots", func() { s.run.SkipWaits() }).Unless(s.waiting == 0, "Nothing is being waited for"),
	}, scroll)
	switch {
	case s.search.Query() != "":
		return keys
	case s.zoomed && !alone:
		return append(keys, kit.Act("esc", "", "Show all hosts", func() { s.zoomed = false }))
	case ended:
		return append(keys, kit.Act("esc", "", "Show the results", func() { s.showLogs = false }))
	default:
		return append(keys, kit.Bind("esc", "stop", "Stop the run, after asking", func() tea.Cmd {
			cmd, _ := s.Interrupt()
			return cmd
		}))
	}
}

func (s *Screen) resultKeys() []kit.Binding {
	row, found := s.results.table.Current()
	if !found {
		row = &outcome{}
	}
	ssh := kit.Bind("s enter", "ssh", "Log in to this VM with ssh", func() tea.Cmd { return guest.SSH(s.env, row.VM) }).
		Unless(!row.Running(), "This VM is not running")
	cause := kit.Bind("i", "", "Show the whole cause, fix and log of this failure", func() tea.Cmd {
		return s.env.Ask(kit.Message{Title: row.Name, Lines: row.explain(s.env.Theme, 74, len(row.Log)), Bad: true})
	}).Unless(row.Err == nil, "Nothing failed here")
	if row.Err != nil {
		ssh.Keys, cause.Keys, cause.Label = []string{"s"}, []string{"enter", "i"}, "whole cause"
	}
	return append([]kit.Binding{
		kit.Bind("r", "retry what failed", "Plan and run again, only what failed", s.retry).
			Unless(!s.results.retriable(), "Nothing failed").Unless(s.busy, "The retry is being planned"),
		ssh, cause,
		kit.Bind("y", "copy address", "Copy this VM's address", func() tea.Cmd { return guest.CopyAddresses(s.env, []provision.VM{row.VM}) }).
			Unless(row.Status == "", "This VM does not exist"),
		kit.Bind("Y", "", "Copy this VM's ssh line", func() tea.Cmd { return s.env.Copy(row.SSHLine()) }).Unless(row.SSHLine() == "", "No address is known"),
		kit.Act("l", "logs", "Show the hosts' logs", func() { s.showLogs = true }),
		s.saveKey(),
		kit.Bind("esc", "done", "Go home; after a failure, back to the plan", s.leave),
	}, s.results.table.Keys()...)
}

func (s *Screen) saveKey() kit.Binding {
	return kit.Bind("w", "save", "Save every host's log to a file", func() tea.Cmd {
		path := time.Now().Format("pvefleet-20060102-150405.log")
		if s.env.Demo {
			path = filepath.Join(s.env.StateDir, path)
		}
		return s.env.Ask(kit.Prompt{Title: "Save the logs", Lines: []string{"Write the logs of every host, as far as they have come, to:"}, Value: path, Done: s.save})
	})
}

func (s *Screen) save(path string) tea.Cmd {
	plan, events := s.plan, slices.Clip(s.events)
	return s.env.Attempt("The logs were not saved", func() error {
		file, err := os.OpenFile(kit.Path(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(transcript(plan, events))
		return errors.Join(err, file.Close())
	}, func() tea.Cmd { return s.env.Flash("Saved " + path) })
}
