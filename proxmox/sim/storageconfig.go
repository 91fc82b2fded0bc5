package sim

import (
	"cmp"
	"slices"
	"strings"

	"pvefleet/proxmox/sim/param"
)

func storageRoutes() []*route {
	settings := param.Rules{
		"content": param.Format("pve-storage-content-list"), "nodes": param.Format("pve-node-list"), "digest": param.Text,
		"disable": param.Boolean, "shared": param.Boolean, "create-base-path": param.Boolean, "create-subdirs": param.Boolean, "mkdir": param.Boolean,
	}
	return []*route{
		on("GET /storage", (*call).listStorageConfigs).taking(param.Rules{"type": param.Text}),
		on("GET /storage/{storage}", (*call).readStorageConfig).needing(onStorage, "Datastore.Allocate"),
		on("POST /storage", (*call).createStorage).needing("/storage", "Datastore.Allocate").taking(settings.Plus(param.Rules{
			"storage": param.Format("pve-storage-id").Must(), "type": param.Text.Must(), "path": param.Format("pve-storage-path"),
		})),
		on("PUT /storage/{storage}", (*call).updateStorage).needing("/storage", "Datastore.Allocate").taking(settings),
		on("GET "+atNode+"/storage", (*call).listStorages).inDaemon().taking(param.Rules{
			"content": param.Format("pve-storage-content-list"), "storage": param.Format("pve-storage-id"), "enabled": param.Boolean, "format": param.Boolean,
		}),
		on("GET "+atStorage+"/status", withStore(func(_ *call, st *store) (any, error) { return st.status(true), nil })).
			inDaemon().needing(onStorage, "Datastore.Audit", "Datastore.AllocateSpace"),
	}
}

func withStore(handle func(*call, *store) (any, error)) handler {
	return func(c *call) (any, error) {
		st, err := c.host.store(c.node, c.path["storage"])
		if err != nil {
			return nil, err
		}
		return handle(c, st)
	}
}

func (c *call) seesStorage(s *storage) bool {
	return c.can(s.aclPath(), "Datastore.Audit", "Datastore.AllocateSpace")
}

func (h *Host) storageDigest() string {
	contents := map[string]string{}
	for id, s := range h.storages {
		contents[id] = strings.Join(s.Content, ",")
	}
	return digestOf(contents)
}

func (h *Host) describeStorage(s *storage) object {
	row := object{"storage": s.ID, "type": s.Type, "content": strings.Join(s.Content, ","), "digest": h.storageDigest()}
	if s.files {
		row["path"] = s.Path
	}
	for key, set := range map[string]bool{"shared": s.Shared, "disable": s.disabled} {
		if set {
			row[key] = 1
		}
	}
	return row.with("nodes", strings.Join(s.Nodes, ","))
}

func (c *call) listStorageConfigs() (any, error) {
	rows := []object{}
	for _, s := range c.host.sortedStorages() {
		if c.seesStorage(s) && s.Type == cmp.Or(c.params["type"], s.Type) {
			rows = append(rows, c.host.describeStorage(s))
		}
	}
	return rows, nil
}

func (c *call) readStorageConfig() (any, error) {
	s, err := c.host.storage(c.path["storage"])
	if err != nil {
		return nil, err
	}
	return c.host.describeStorage(s), nil
}

func (c *call) createStorage() (any, error) {
	id := c.params["storage"]
	if c.host.storages[id] != nil {
		return nil, refuse("create storage failed: storage ID '%s' already defined", id)
	}
	if c.params["type"] == "dir" && c.params["path"] == "" {
		return nil, refuse("missing value for required option 'path'")
	}
	s, err := c.host.addStorage(Storage{
		ID: id, Type: c.params["type"], Path: c.params["path"], Shared: c.flag("shared"), Size: rootDisk,
		Content: param.List(c.params["content"]), Nodes: param.List(c.params["nodes"]),
	})
	if err != nil {
		return nil, err
	}
	s.disabled = c.flag("disable")
	return object{"storage": id, "type": s.Type}, nil
}

func (c *call) updateStorage() (any, error) {
	s, err := c.host.storage(c.path["storage"])
	if digest := c.params["digest"]; err == nil && digest != "" && digest != c.host.storageDigest() {
		err = refuse("detected modified configuration - file changed by other user? Try again.")
	}
	if err == nil {
		err = s.checkContent(param.List(c.params["content"]))
	}
	if err != nil {
		return nil, refuse("update storage failed: %v", err)
	}
	if content, given := c.params["content"]; given {
		s.Content = param.List(content)
	}
	if nodes, given := c.params["nodes"]; given {
		s.Nodes = param.List(nodes)
	}
	s.disabled = c.number("disable", digit(s.disabled)) == 1
	return object{"storage": s.ID, "type": s.Type}, nil
}

func (st *store) status(enabled bool) object {
	row := object{"type": st.Type, "content": strings.Join(st.Content, ","), "shared": digit(st.Shared), "enabled": digit(enabled), "active": digit(enabled)}
	if row["total"], row["used"], row["avail"] = 0, 0, 0; enabled {
		row["total"], row["used"], row["avail"] = st.Size, st.used, st.free()
	}
	return row
}

func (c *call) listStorages() (any, error) {
	rows, contents := []object{}, param.List(c.params["content"])
	for _, s := range c.host.sortedStorages() {
		enabled := !s.disabled && s.reaches(c.node)
		if !c.seesStorage(s) || s.ID != cmp.Or(c.params["storage"], s.ID) || c.flag("enabled") && !enabled ||
			len(contents) > 0 && !slices.ContainsFunc(contents, s.holds) {
			continue
		}
		row := s.on(c.node).status(enabled).with("storage", s.ID)
		row["used_fraction"] = float64(s.on(c.node).used) / float64(s.Size)
		// Before 9.0, only the plugins with more than one format list any.
		if c.flag("format") && (c.host.version.atLeast(9, 0) || len(s.formats()) > 1) {
			supported := object{}
			for _, format := range s.formats() {
				supported[format] = 1
			}
			if row["format"] = []any{supported, "raw"}; c.host.version.atLeast(9, 1) {
				row["formats"] = object{"default": "raw", "supported": s.formats()}
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}
