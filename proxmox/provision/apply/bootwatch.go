package apply

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"pvefleet/cloudinit/bootlog"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// bootSources says what there is to follow a first boot by.
type bootSources struct {
	serial, agent bool
	seeded        bool     // the guest may run the script of our seeds
	justStarted   bool     // so a console that is attached now misses nothing
	hasBootMenu   bool     // its firmware is waiting for a key now
	commands      []string // the user's, where the spec is at hand
	hidesOutput   bool     // the guest has secrets that this run does not know, and so cannot mask
	isBake        bool     // the guest is a base that VMs wait for, so the wait cannot be skipped
	timeout       time.Duration
	extends       bool // the timeout starts again with each phase, package and command
}

const (
	// maxExtensions bounds a wait that extends, in timeouts.
	maxExtensions = 6
	// A console that has said nothing for consoleQuiet lets the guest agent be asked. A new one has consoleHeadStart.
	consoleQuiet     = 5 * time.Second
	consoleHeadStart = 150 * time.Millisecond
	// A console that is attached within attachedInTime of the start has missed nothing but the kernel.
	attachedInTime = 3 * time.Second
	// statusInterval is how often a silent guest is checked for having stopped.
	statusInterval = 15 * time.Second
	watchTick      = 250 * time.Millisecond
)

// errCannotSee is a first boot of whose end nothing can tell.
var errCannotSee = errors.New("neither its serial console nor a guest agent can tell")

// bootWatch follows one first boot. Only the goroutine of watch changes it, or the job's outcome.
type bootWatch struct {
	bootSources
	job      *job
	reader   *bootlog.Reader
	began    time.Time
	deadline *time.Timer
	room     consoleRoom
	seen     []netip.Addr // the addresses that the guest itself has told of

	console       io.Writer // nil until attached
	heard         time.Time // when the console last printed, or was attached
	mayHaveMissed bool      // the end of the boot
	promptPause   time.Duration
	promptedAt    time.Time
	checkedAt     time.Time
	warnedGateway bool

	agentDue     atomic.Int64 // from when the agent may be asked, in Unix nanoseconds
	lacksAddress atomic.Bool
}

func (j *job) newBootWatch(sources bootSources) *bootWatch {
	sources.serial = sources.serial && j.mayOpenConsole()
	return &bootWatch{
		bootSources: sources, job: j, reader: bootlog.NewReader(j.outcome.Instance),
		room: newConsoleRoom(len(j.run.jobs)), promptPause: time.Second,
	}
}

// watch shows the boot until the console or the guest agent tells how it ended.
func (w *bootWatch) watch() (bootlog.Result, error) {
	j := w.job
	var sources sync.WaitGroup
	defer sources.Wait()
	waiting := j.run.waiting
	if w.isBake {
		waiting = j.run.starting
	}
	ctx, cancel := context.WithCancel(waiting)
	defer cancel()

	w.began = time.Now()
	w.checkedAt = w.began
	w.deadline = time.NewTimer(w.timeout)
	_, hasAddress := j.outcome.Address()
	w.lacksAddress.Store(!hasAddress && len(j.outcome.MACs) > 0)
	vm := j.outcome.VM
	fromConsole, fromAgent := make(chan consoleEvent), make(chan agentEvent)
	if w.serial {
		w.holdAgent(time.Second)
		sources.Go(func() { j.streamConsole(ctx, vm.Ref(), fromConsole) })
	}
	if w.hasBootMenu {
		sources.Go(func() { j.skipBootMenu(ctx, vm) })
	}
	if w.agent {
		sources.Go(func() { w.askAgent(ctx, vm, fromAgent) })
	}

	ticks := time.NewTicker(watchTick)
	defer ticks.Stop()
	for w.serial || w.agent {
		select {
		case event := <-fromConsole:
			isReattached := event.attached != nil && w.console != nil
			w.readConsole(event)
			if result, certain := w.reader.Result(); certain {
				return result, nil
			}
			if isReattached { // a console also breaks when its guest stops
				if err := w.checkRunning(ctx); err != nil {
					return bootlog.Result{}, err
				}
			}
		case event := <-fromAgent:
			w.agent = !event.gaveUp
			w.learn(event.addresses, "")
			if event.report != nil {
				w.learn(nil, event.report.HostKey)
				return event.report.Result, nil
			}
		case <-ticks.C:
			if err := w.checkSilence(ctx); err != nil {
				return bootlog.Result{}, err
			}
		case <-w.deadline.C:
			return bootlog.Result{}, w.timedOut()
		case <-ctx.Done():
			return bootlog.Result{}, ctx.Err()
		}
	}
	return bootlog.Result{}, errCannotSee
}

func (w *bootWatch) timedOut() error {
	return &proxmox.Error{
		Kind:    proxmox.TaskTimeout,
		Message: "cloud-init was not seen to end in " + time.Since(w.began).Round(time.Second).String(),
		Fix:     "`pvefleet wait " + w.job.outcome.Name + "` looks again, and agent.timeout allows more time",
	}
}

func (w *bootWatch) readConsole(event consoleEvent) {
	w.heard = time.Now()
	switch {
	case event.gaveUp:
		w.serial, w.console = false, nil
		w.holdAgent(0)
	case event.attached != nil:
		w.mayHaveMissed = w.console != nil || !w.justStarted || time.Since(w.began) > attachedInTime
		w.console = event.attached
		w.reader.Skipped()
		w.holdAgent(consoleHeadStart)
	}
	for _, line := range w.reader.Feed(event.text) {
		if strings.HasPrefix(line.Text, "starting serial terminal on ") { // from Proxmox, not from the guest
			continue
		}
		if !w.mayHaveMissed { // otherwise the agent may know what the console will not say again
			w.holdAgent(consoleQuiet)
		}
		w.show(line)
	}
	if w.reader.Finished() && !w.reader.Scripted() {
		w.holdAgent(0)
	}
	if w.console != nil {
		w.reader.AnswerPrompt(w.console)
	}
}

// checkSilence does what may help when the console has nothing to say.
func (w *bootWatch) checkSilence(ctx context.Context) error {
	silent := time.Since(w.heard)
	// Without the script nothing is ever repeated, so what was missed is lost.
	lost := w.reader.Finished() && !w.reader.Scripted() && silent > consoleQuiet ||
		w.mayHaveMissed && !w.seeded && silent > 2*statusInterval
	if lost && !w.agent {
		return errCannotSee
	}
	wantsPrompt := w.mayHaveMissed || w.reader.Finished() && silent > 2*time.Second || silent > time.Minute
	if w.seeded && w.console != nil && wantsPrompt && silent > watchTick && time.Since(w.promptedAt) > w.promptPause {
		w.reader.AskForBanner(w.console)
		w.promptedAt = time.Now()
		w.promptPause = min(3*w.promptPause, time.Minute) // systemd gives up on a login that restarts too often
	}
	if min(silent, time.Since(w.checkedAt)) < statusInterval {
		return nil
	}
	return w.checkRunning(ctx)
}

func (w *bootWatch) checkRunning(ctx context.Context) error {
	w.checkedAt = time.Now()
	status, err := w.job.host.client.Status(ctx, w.job.outcome.Ref())
	switch {
	case proxmox.Is(err, proxmox.Missing):
		return errors.New("it is no longer on " + w.job.outcome.Node)
	case err == nil && status.Status == "stopped":
		w.job.outcome.Status = status.Status
		return errors.New("it stopped before cloud-init was seen to end")
	}
	return nil
}

func (w *bootWatch) show(line bootlog.Line) {
	w.emit(ConsoleLine, line.Text)
	switch line.Kind {
	case bootlog.Phase:
		w.advance(BootPhase, line.Value)
	case bootlog.Package:
		w.advance(BootPackage, line.Value)
	case bootlog.Command:
		w.advance(BootCommand, w.command(line.Step))
	case bootlog.Output:
		w.emit(BootOutput, line.Value)
	case bootlog.DeadGateway:
		w.warnOfGateway(line.Value)
	case bootlog.Identity:
		w.learn(w.reader.AddressesOf(w.job.outcome.MACs), w.reader.HostKey)
	case bootlog.Noise:
	}
}

// advance shows a sign of progress.
func (w *bootWatch) advance(kind EventKind, text string) {
	w.mayHaveMissed = false // the end is still to come
	w.emit(kind, text)
	if w.extends && time.Since(w.began) < (maxExtensions-1)*w.timeout {
		w.deadline.Reset(w.timeout)
	}
}

// command names one of the user's commands, by its first line.
func (w *bootWatch) command(number int) string {
	if number > len(w.commands) {
		return "command " + strconv.Itoa(number)
	}
	first, rest, _ := strings.Cut(strings.TrimSpace(w.commands[number-1]), "\n")
	if rest != "" {
		first += " ..."
	}
	return textutil.Printable(first)
}

func (w *bootWatch) warnOfGateway(text string) {
	if gateway, err := netip.ParseAddr(text); err == nil && !w.warnedGateway {
		w.warnedGateway = true
		w.job.warn("its gateway %s does not answer; check the gateway, the bridge and the VLAN", gateway.WithZone(""))
	}
}

// learn adds what the guest has told of itself to the outcome.
func (w *bootWatch) learn(addresses []netip.Addr, hostKey string) {
	outcome := &w.job.outcome
	before, _ := outcome.Address()
	outcome.AddAddresses(addresses)
	for _, address := range addresses {
		if !slices.Contains(w.seen, address) {
			w.seen = append(w.seen, address)
		}
	}
	address, known := outcome.Address()
	w.lacksAddress.Store(!known && len(outcome.MACs) > 0)
	isNewKey := hostKey != "" && hostKey != outcome.HostKey
	if isNewKey {
		outcome.HostKey = hostKey
	}
	if address != before || isNewKey && w.room.take(ConsoleLine, hostKey) {
		w.job.announceAddress()
	}
}
