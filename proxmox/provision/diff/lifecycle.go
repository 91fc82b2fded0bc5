package diff

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/vmconfig"
)

// compareTags removes only tags that a spec once set: those added in Proxmox stay.
func (c *comparison) compareTags() {
	tags := c.guest.Tags
	if c.Spec.Written("tags") {
		setBefore := vmconfig.TagSet(c.guest.Marker.Tags...)
		tags = sliceutil.Filter(tags, func(tag string) bool { return !slices.Contains(setBefore, strings.ToLower(tag)) })
		tags = append(tags, c.Spec.Tags...)
		c.Marker.Tags = c.Spec.Tags
	}
	value := vmconfig.TagsParam(tags...)
	from := strings.Join(vmconfig.TagSet(c.guest.Tags...), ";")
	to := strings.Join(vmconfig.TagSet(strings.Split(value, ";")...), ";")
	if from != to {
		c.Set["tags"] = value
		c.change(Change{Key: "tags", From: from, To: to})
	}
}

// trimLines drops the white space that Proxmox does not keep in a description.
func trimLines(text string) string {
	return strings.TrimSpace(strings.Join(sliceutil.Map(strings.Split(text, "\n"), strings.TrimSpace), "\n"))
}

func (c *comparison) compareLifecycle() {
	spec, g := c.Spec, c.guest
	if c.changeIfWritten("description", trimLines(g.Description), trimLines(spec.Description)) {
		c.Description = spec.Description
	}
	pool := g.Pool
	if pool == "" && g.PoolHidden {
		pool = g.Marker.Pool
	}
	if spec.Pool != "" && c.changeIfWritten("pool", pool, spec.Pool) {
		c.Pool = spec.Pool
		c.Marker.Pool = spec.Pool
	}
	if !g.Marker.Done {
		return // finishing the VM starts and protects it
	}
	if c.changeFlag("protection", g.Facts.Protected, spec.Protection) {
		c.Set["protection"] = proxmox.Flag(spec.Protection)
	}
	// A spec that asks for a template never starts it, and must not shut down a VM that is yet to be replaced.
	if !g.Template && !spec.Template && c.changeFlag("started", g.Running(), spec.Started) {
		c.Power = PowerOff
		if spec.Started {
			c.Power = PowerOn
		}
	}
}

func (c *comparison) changeFlag(key string, from, to bool) bool {
	return c.changeIfWritten(key, strconv.FormatBool(from), strconv.FormatBool(to))
}

// compareDestroyOptions covers the keys that the marker keeps for later, when the spec may be gone.
func (c *comparison) compareDestroyOptions() {
	wanted, marked := destroyOptions(c.Spec), &c.Marker.Destroy
	if c.changeFlag("on_destroy.purge", marked.Purge, wanted.Purge) {
		marked.Purge = wanted.Purge
	}
	if c.changeFlag("on_destroy.unreferenced_disks", marked.Unreferenced, wanted.Unreferenced) {
		marked.Unreferenced = wanted.Unreferenced
	}
	if c.changeFlag("on_destroy.stop", marked.Stop, wanted.Stop) {
		marked.Stop, marked.Seconds, marked.OtherSeconds = wanted.Stop, wanted.Seconds, wanted.OtherSeconds
	}
	stop, shutdown := &marked.Seconds, &marked.OtherSeconds
	if !marked.Stop {
		stop, shutdown = shutdown, stop
	}
	c.compareTimeout("timeouts.migrate", &c.Marker.MigrateSeconds, c.Spec.Timeouts.Migrate)
	// Format 1 kept only the timeout that is in use.
	if *stop != 0 || !c.Marker.IsFormat1() {
		c.compareTimeout("timeouts.stop", stop, c.Spec.Timeouts.Stop)
	}
	if *shutdown != 0 || !c.Marker.IsFormat1() {
		c.compareTimeout("timeouts.shutdown", shutdown, c.Spec.Timeouts.Shutdown)
	}
}

func (c *comparison) compareTimeout(key string, markedSeconds *int, wanted time.Duration) {
	text := func(seconds int) string {
		if seconds == 0 {
			return ""
		}
		return strconv.Itoa(seconds) + "s"
	}
	if c.changeIfWritten(key, text(*markedSeconds), text(seconds(wanted))) {
		*markedSeconds = seconds(wanted)
	}
}

func seconds(duration time.Duration) int { return int(duration.Seconds()) }
