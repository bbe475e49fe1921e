package builds

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/service"
	"example.com/space/templates"
)

type identity struct {
	TemplateID string   `json:"templateID"`
	Names      []string `json:"names"`
	Aliases    []string `json:"aliases"`
	Public     bool     `json:"public"`
}

func identityOf(name string) identity {
	return identity{TemplateID: IDOf(name), Names: []string{name}, Aliases: []string{name}}
}

// listedTemplate has the fields that the SDKs insist on. The engine counts no spawns, and has no users of E2B's form.
type listedTemplate struct {
	identity
	BuildID       buildID     `json:"buildID"`
	BuildStatus   buildStatus `json:"buildStatus"`
	BuildCount    int         `json:"buildCount"`
	CPUCount      int         `json:"cpuCount"`
	MemoryMB      int         `json:"memoryMB"`
	DiskSizeMB    int         `json:"diskSizeMB"`
	EnvdVersion   string      `json:"envdVersion"`
	CreatedAt     time.Time   `json:"createdAt"`
	UpdatedAt     time.Time   `json:"updatedAt"`
	CreatedBy     *struct{}   `json:"createdBy"`
	LastSpawnedAt *time.Time  `json:"lastSpawnedAt"`
	SpawnCount    int         `json:"spawnCount"`
}

// list describes each name by its default tag, or else by its newest.
func (s server) list(c *edge.Call) error {
	all, err := service.All(c, c.Caller, s.Templates.List)
	if err != nil {
		return err
	}
	status, err := s.Nodes.Status(c, c.Caller)
	if err != nil {
		return err
	}
	usual := engine.Runtime{}.DefaultResources()
	if len(status.Nodes) > 0 {
		usual = status.Nodes[0].DefaultResources()
	}
	h, err := s.history(c)
	if err != nil {
		return err
	}
	byName := map[string][]engine.Template{}
	slices.SortStableFunc(all, func(a, b engine.Template) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, t := range all {
		if t.Manifest.Snapshot == "" {
			byName[t.Name] = append(byName[t.Name], t)
		}
	}
	reply := []listedTemplate{}
	for name, tags := range byName {
		newest := tags[len(tags)-1]
		shown := newest
		if i := slices.IndexFunc(tags, func(t engine.Template) bool { return t.Tag == engine.DefaultTag }); i >= 0 {
			shown = tags[i]
		}
		size := shown.Manifest.Config.Resources
		reply = append(reply, listedTemplate{
			identity: identityOf(name), BuildID: h.buildOf(shown), BuildStatus: statusReady, BuildCount: h.counts[IDOf(name)],
			CPUCount: cmp.Or(size.VCPU, usual.VCPU), MemoryMB: cmp.Or(size.MemoryMiB, usual.MemoryMiB),
			DiskSizeMB:  max(cmp.Or(size.DiskMiB, usual.DiskMiB), int(shown.Manifest.Rootfs.ImageSize>>20)),
			EnvdVersion: edge.EnvdVersion, CreatedAt: tags[0].CreatedAt, UpdatedAt: newest.CreatedAt,
		})
	}
	slices.SortFunc(reply, func(a, b listedTemplate) int { return cmp.Compare(a.TemplateID, b.TemplateID) })
	return c.Reply(http.StatusOK, reply)
}

// alias counts a stock template as there, since its first use builds it.
func (s server) alias(c *edge.Call, name string) error {
	if slices.Contains(templates.StockNames(), name) {
		return c.Reply(http.StatusOK, identityOf(name))
	}
	found, err := s.tagsOf(c, name)
	if err != nil {
		return err
	}
	return c.Reply(http.StatusOK, identityOf(found[0].Name))
}

type templateUpdate struct {
	Public bool `json:"public"`
}

func (s server) update(c *edge.Call) error {
	in, err := edge.Body[templateUpdate](c.R)
	if err != nil {
		return err
	}
	if in.Public {
		return edge.Unsupported("public templates")
	}
	return s.alias(c, c.R.PathValue("id"))
}

func (s server) remove(c *edge.Call) error {
	id := c.R.PathValue("id")
	snapshot, ok := snapshotOf(id)
	if !ok {
		return s.removeNamed(c, id)
	}
	all, err := service.All(c, c.Caller, s.Templates.List)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(all, func(t engine.Template) bool { return t.Manifest.Snapshot != snapshot })
	if _, err := s.Snapshots.Delete(c, c.Caller, snapshot, service.Key{}); err != nil && (!isMissing(err) || len(names) == 0) {
		return err
	}
	return s.untag(c, names)
}

// removeNamed also deletes the snapshots that lose their last name.
func (s server) removeNamed(c *edge.Call, id string) error {
	doomed, err := s.tagsOf(c, id)
	if err != nil {
		return err
	}
	if engine.IsSharedTemplate(doomed[0].Name) {
		return engine.Errorf(engine.CodeForbidden,
			"sandboxes start from %s by default: if you mean to remove it, use `space template rm`", doomed[0].Name)
	}
	all, err := service.All(c, c.Caller, s.Templates.List)
	if err != nil {
		return err
	}
	for _, t := range doomed {
		all = slices.DeleteFunc(all, func(other engine.Template) bool { return other.Name == t.Name && other.Tag == t.Tag })
		snapshot := t.Manifest.Snapshot
		if snapshot == "" || slices.ContainsFunc(all, func(other engine.Template) bool { return other.Manifest.Snapshot == snapshot }) {
			continue
		}
		if _, err := s.Snapshots.Delete(c, c.Caller, snapshot, service.Key{}); err != nil && !isMissing(err) {
			return err
		}
	}
	return s.untag(c, doomed)
}
