package sim

import (
	"slices"
	"time"
)

// scheduleOwnPowerOff lets a guest switch itself off in its first boot: by a command, or by cloud-init's power_state.
// Under reboot=0, QEMU also ends when its guest reboots.
func (h *Host) scheduleOwnPowerOff(g *guest) {
	if !g.firstBoot {
		return
	}
	bootTime, state := h.guestOS(g).BootTime, g.seed.userData.PowerState
	var after time.Duration
	switch {
	case slices.ContainsFunc(words(g.seed.userData.RunCmd), g.endsQEMU):
		after = bootTime * commandsPercent / 100
	case state.Mode == "poweroff":
		after = bootTime*endPercent/100 + time.Duration(numberOr(state.Delay, 0))*time.Minute
	default:
		return
	}
	port := g.serial
	h.world.running.Go(func() {
		h.lock()
		defer h.unlock()
		if h.sleep(after, port.closed) && g.serial == port {
			g.powerOff()
		}
	})
}

func (g *guest) endsQEMU(command string) bool {
	return command == "poweroff" || command == "reboot" && g.config["reboot"] == "0"
}
