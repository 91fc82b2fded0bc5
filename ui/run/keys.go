package run

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/inventory"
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

const oneHost = "There is only one host"

func (s *Screen) logKeys() []kit.Binding {
	log := s.currentLog()
	isOneHost := len(s.panes) == 1

	follow := kit.Act("f space", "pause", "Pause this host's log, or follow it again", func() {
		log.Follow = !log.Follow
	})
	if !log.Follow {
		follow.Label = "follow"
	}
	zoom := kit.Act("z enter", "zoom", "Give this host the whole window, or show all again", func() {
		s.zoomed = !s.zoomed
	}).Unless(isOneHost, oneHost)
	if s.zoomed {
		zoom.Label = "all hosts"
	}
	next := kit.Act("tab right", "next host", "To the next host", func() { s.moveFocus(1) }).Unless(isOneHost, oneHost)
	previous := kit.Act("shift+tab left", "", "To the host before", func() { s.moveFocus(-1) }).Unless(isOneHost, oneHost)
	if s.single != nil {
		next = kit.Act("tab right", "next VM", "To the next VM", func() { s.moveSingle(1) })
		previous = kit.Act("shift+tab left", "", "To the VM before", func() { s.moveSingle(-1) })
		zoom = zoom.Unless(true, "This VM has the whole window")
	}
	scroll := log.Keys()
	if !s.zoomed && !isOneHost && s.single == nil {
		// With several panes in view, up and down move between them instead of scrolling.
		up, down := scroll[0], scroll[1]
		previous.Keys = append(previous.Keys, up.Keys...)
		next.Keys = append(next.Keys, down.Keys...)
		scroll = scroll[2:]
	}
	results := kit.Act("l", "results", "Go from the logs to the results", func() { s.showLogs = false }).
		Unless(s.results == nil, "The run has not ended")
	skipWaits := kit.Act("x", "skip waits", "Stop waiting for addresses and first boots", func() { s.run.SkipWaits() }).
		Unless(s.waiting == 0, "Nothing is being waited for")

	keys := slices.Concat(
		log.MatchKeys(),
		s.singleKeys(s.chosenJob()),
		[]kit.Binding{next, previous, zoom, follow},
		s.search.Keys(),
		[]kit.Binding{s.saveKey(), results, skipWaits},
		scroll)
	if s.search.Query() != "" {
		return keys // The search has esc.
	}
	return append(keys, s.escapeKey())
}

// singleKeys show one VM's log alone, or all that its guest printed. j may be nil.
func (s *Screen) singleKeys(j *job) []kit.Binding {
	toggle := func(key, label, help string, console bool) kit.Binding {
		isShown := s.showsLogs() && s.single != nil && s.single.isConsole == console
		if isShown {
			label = ""
		}
		return kit.Act(key, label, help, func() {
			s.single, s.showLogs = nil, s.results != nil
			if !isShown {
				s.showSingle(j, console)
			}
		}).Unless(j == nil, "The run did nothing to a VM here")
	}
	return []kit.Binding{
		toggle("v", "one VM", "Show the logs of the VMs one at a time, or together again", false),
		toggle("V", "whole boot", "Show the whole boot, as the VM printed it on its serial console", true),
	}
}

func (s *Screen) showsLogs() bool { return s.results == nil || s.showLogs }

func (s *Screen) moveFocus(by int) {
	s.focusedPane().log.Find("")
	s.focus = (s.focus + by + len(s.panes)) % len(s.panes)
	s.focusedPane().log.Find(s.search.Query())
}

func (s *Screen) escapeKey() kit.Binding {
	switch {
	case s.single != nil:
		return kit.Act("esc", "back", "Leave this VM's log", func() { s.single, s.showLogs = nil, false })
	case s.zoomed && len(s.panes) > 1:
		return kit.Act("esc", "", "Show all hosts", func() { s.zoomed = false })
	case s.results != nil:
		return kit.Act("esc", "", "Show the results", func() { s.showLogs = false })
	default:
		return kit.Bind("esc", "stop", "Stop the run, after asking", func() tea.Cmd {
			cmd, _ := s.Interrupt()
			return cmd
		})
	}
}

func (s *Screen) resultKeys() []kit.Binding {
	row, found := s.results.table.Current()
	if !found {
		row = &resultRow{}
	}
	retry := kit.Bind("r", "retry what failed", "Plan and run again, only what failed", s.retry).
		Unless(!s.results.canRetry(), "Nothing failed").
		Unless(s.replanning, "The retry is being planned")
	ssh := kit.Bind("s enter", "ssh", "Log in to this VM with ssh", func() tea.Cmd { return guest.SSH(s.env, row.VM) }).
		Unless(!row.Running(), "This VM is not running")
	cause := kit.Bind("i", "", "Show the whole cause, fix and log of this failure", func() tea.Cmd {
		const dialogWidth = 74
		lines := row.explain(s.env.Theme, dialogWidth, len(row.Log))
		return s.env.Ask(kit.Message{Title: row.Name, Lines: lines, Bad: true})
	}).Unless(row.Err == nil, "Nothing failed here")
	if row.Err != nil { // On a failure, enter shows the cause instead of logging in.
		ssh.Keys = []string{"s"}
		cause.Keys = []string{"enter", "i"}
		cause.Label = "whole cause"
	}
	copyAddress := kit.Bind("y", "copy address", "Copy this VM's address", func() tea.Cmd {
		return guest.CopyAddresses(s.env, []inventory.VM{row.VM})
	}).Unless(row.Status == "", "This VM does not exist")
	sshLine := row.SSHLine(s.env.ConfigFlag)
	copySSHLine := kit.Bind("Y", "", "Copy this VM's ssh line", func() tea.Cmd { return s.env.Copy(sshLine) }).
		Unless(sshLine == "", "No address is known")
	logs := kit.Act("l", "logs", "Show the hosts' logs", func() { s.single, s.showLogs = nil, true })
	leave := kit.Bind("esc", "done", "Back to the VMs or the hosts; after a failure, to the plan", s.leave)

	reboot := kit.Bind("b", "reboot", "Reboot the VMs whose changes wait for that", s.rebootPending).
		Unless(len(s.results.pendingVMs()) == 0, "No change waits for a reboot")

	undo := kit.Bind("U", "undo", "Undo this VM's rebuild", func() tea.Cmd {
		return s.runNext([]inventory.VM{row.VM}, s.env.Engine.PlanUndo)
	}).Dangerous().Unless(!row.HasOldDisks, "It has no disks from before a rebuild")
	doctor := kit.Bind("d", "doctor", "Let the doctor find why this VM cannot be reached", func() tea.Cmd {
		return s.env.OpenVMDoctor(row.VM)
	}).Unless(row.Status == "", "This VM does not exist")

	console, single := guest.ConsoleKey(s.env, &row.VM), s.singleKeys(s.jobOf(row.VM))
	// The footer has room only for what is likely to be wanted.
	single[0].Label = ""
	if row.Boot == inventory.BootFailed {
		copyAddress.Label, logs.Label = "", ""
	} else {
		console.Label, doctor.Label, single[1].Label = "", "", ""
	}

	keys := []kit.Binding{
		retry, reboot, ssh, cause, s.saveFleetKey(), s.writeEditsKey(),
		undo, console, doctor, copyAddress, copySSHLine, logs,
	}
	return slices.Concat(keys, single, []kit.Binding{s.saveKey(), leave}, s.results.table.Keys())
}

// jobOf finds the job of a VM in the results, or nil.
func (s *Screen) jobOf(vm inventory.VM) *job {
	for i, j := range s.jobs {
		item := &s.plan.Items[i]
		if j != nil && item.Host == vm.Host && (item.Name == vm.Name || item.NewName() == vm.Name) {
			return j
		}
	}
	return nil
}

func (s *Screen) saveKey() kit.Binding {
	return kit.Bind("w", "save", "Save every host's log to a file", func() tea.Cmd {
		path := time.Now().Format("pvefleet-20060102-150405.log")
		if s.env.Demo {
			path = filepath.Join(s.env.StateDir, path)
		}
		return s.env.Ask(kit.Prompt{
			Title: "Save the logs",
			Lines: []string{"Write the logs of every host, as far as they have come, to:"},
			Value: path,
			Done:  s.save,
		})
	})
}

func (s *Screen) save(path string) tea.Cmd {
	p, events := s.plan, slices.Clip(s.events)
	return s.env.Attempt("The logs were not saved", func() error {
		file, err := os.OpenFile(kit.Path(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(formatLog(p, events))
		return errors.Join(err, file.Close())
	}, func() tea.Cmd { return s.env.Flash("Saved " + path) })
}
