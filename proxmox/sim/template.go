package sim

import (
	"cmp"
	"strings"
	"time"
)

func (c *call) checkTemplatable(g *guest) error {
	switch {
	case len(g.snapshots) > 0:
		return refuse("unable to create template, because VM contains snapshots")
	case g.isTemplate():
		return refuse("you can't convert a template to a template")
	case g.running():
		return refuse("you can't convert a VM to template if VM is running")
	}
	return c.checkUnlocked(g)
}

func (c *call) makeTemplate(g *guest) (any, error) {
	if err := c.checkTemplatable(g); err != nil {
		return nil, err
	}
	return c.forkForVM("qmtemplate", func(t *task, g *guest) error {
		if err := cmp.Or(t.checkTemplatable(g), t.work(300*time.Millisecond)); err != nil {
			return err
		}
		t.host.convertToTemplate(g)
		return nil
	})
}

func (h *Host) convertToTemplate(g *guest) {
	g.config["template"] = "1"
	for _, a := range h.attachments(g) {
		if v := a.volume; isDrive(a.key) && !a.drive.isCDROM() && !v.store.thick && !v.isBase() {
			v.remove()
			at := strings.LastIndex(v.name, "vm-")
			v.name = v.name[:at] + "base-" + v.name[at+len("vm-"):]
			v.save()
			a.drive["file"] = v.id()
			g.config[a.key] = a.drive.String()
		}
	}
}
