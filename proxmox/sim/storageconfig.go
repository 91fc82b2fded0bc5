package sim

import (
	"cmp"
	"slices"
	"strings"

	"pvefleet/proxmox/sim/param"
)

func storageRoutes() []*route {
	settings := param.Rules{
		"content":          param.Format("pve-storage-content-list"),
		"nodes":            param.Format("pve-node-list"),
		"digest":           param.Text,
		"disable":          param.Boolean,
		"shared":           param.Boolean,
		"create-base-path": param.Boolean,
		"create-subdirs":   param.Boolean,
		"mkdir":            param.Boolean,
	}
	return []*route{
		newRoute("GET /storage", (*call).listStorageConfigs).withParams(param.Rules{"type": param.Text}),
		newRoute("GET /storage/{storage}", (*call).readStorageConfig).requires(onStorage, "Datastore.Allocate"),
		newRoute("POST /storage", (*call).createStorage).
			requires("/storage", "Datastore.Allocate").
			withParams(settings.Plus(param.Rules{
				"storage": param.Format("pve-storage-id").Mandatory(),
				"type":    param.Text.Mandatory(),
				"path":    param.Format("pve-storage-path"),
			})),
		newRoute("PUT /storage/{storage}", (*call).updateStorage).
			requires("/storage", "Datastore.Allocate").
			withParams(settings),
		newRoute("GET "+atNode+"/storage", (*call).listStorages).inRootDaemon().withParams(param.Rules{
			"content": param.Format("pve-storage-content-list"),
			"storage": param.Format("pve-storage-id"),
			"enabled": param.Boolean,
			"format":  param.Boolean,
		}),
		newRoute("GET "+atStorage+"/status", withStore((*call).readStorageStatus)).
			inRootDaemon().requires(onStorage, "Datastore.Audit", "Datastore.AllocateSpace"),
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
		ID:      id,
		Type:    c.params["type"],
		Path:    c.params["path"],
		Shared:  c.flag("shared"),
		Size:    rootDisk,
		Content: param.List(c.params["content"]),
		Nodes:   param.List(c.params["nodes"]),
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
		err = errStaleDigest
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
	s.disabled = c.number("disable", boolToInt(s.disabled)) == 1
	return object{"storage": s.ID, "type": s.Type}, nil
}

func (st *store) status(enabled bool) object {
	row := object{
		"type":    st.Type,
		"content": strings.Join(st.Content, ","),
		"shared":  boolToInt(st.Shared),
		"enabled": boolToInt(enabled),
		"active":  boolToInt(enabled),
	}
	row["total"] = 0
	row["used"] = 0
	row["avail"] = 0
	if enabled {
		row["total"] = st.Size
		row["used"] = st.used
		row["avail"] = st.free()
	}
	return row
}

func (*call) readStorageStatus(st *store) (any, error) { return st.status(true), nil }

func (c *call) listStorages() (any, error) {
	rows := []object{}
	contents := param.List(c.params["content"])
	for _, s := range c.host.sortedStorages() {
		enabled := !s.disabled && s.availableOn(c.node)
		if !c.seesStorage(s) || s.ID != cmp.Or(c.params["storage"], s.ID) || c.flag("enabled") && !enabled ||
			len(contents) > 0 && !slices.ContainsFunc(contents, s.holds) {
			continue
		}
		row := s.storeOn(c.node).status(enabled).with("storage", s.ID)
		row["used_fraction"] = float64(s.storeOn(c.node).used) / float64(s.Size)
		// Before 9.0, only the plugins with more than one format list any.
		if c.flag("format") && (c.host.version.atLeast(9, 0) || len(s.formats()) > 1) {
			supported := object{}
			for _, format := range s.formats() {
				supported[format] = 1
			}
			row["format"] = []any{supported, "raw"}
			if c.host.version.atLeast(9, 1) {
				row["formats"] = object{"default": "raw", "supported": s.formats()}
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}
