package sandboxes

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/builds"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/service"
)

type snapshotInfo struct {
	SnapshotID edge.ShortID `json:"snapshotID"`
	// Names are the templates that it is published as.
	Names []string `json:"names"`
}

type newSnapshot struct {
	Name   string `json:"name"`
	Memory *bool  `json:"memory"`
}

func (s server) createSnapshot(c *edge.Call, b sandbox) error {
	request, err := edge.Body[newSnapshot](c.R)
	if err != nil {
		return err
	}
	var name engine.TemplateRef
	if request.Name != "" {
		if name, err = builds.NativeName(request.Name); err != nil {
			return err
		}
	}
	ctx, cancel := outlasting(c)
	defer cancel()
	ref, err := s.Snapshots.Create(ctx, c.Caller, b.ID, engine.CreateSnapshot{DiskOnly: off(request.Memory)}, once(c, "/"+string(b.ID)+"/snapshots"))
	if err == nil {
		err = s.Operations.Wait(ctx, c.Caller, ref.OperationRef)
	}
	if err != nil {
		return err
	}
	made := snapshotInfo{SnapshotID: edge.Shorten(ref.SnapshotID), Names: []string{}}
	if request.Name != "" {
		publish := engine.PublishSnapshot{Template: name.String()}
		if _, err := s.Snapshots.Publish(ctx, c.Caller, ref.SnapshotID, publish, service.Key{}); err != nil {
			if _, err := s.Snapshots.Delete(ctx, c.Caller, ref.SnapshotID, service.Key{}); err != nil {
				s.Log.Warn("could not delete a snapshot that no client has", "snapshot", ref.SnapshotID, "error", err)
			}
			return err
		}
		made.Names = append(made.Names, builds.NameOf(name))
	}
	return c.Reply(http.StatusCreated, made)
}

func (s server) listSnapshots(c *edge.Call) (err error) {
	query := c.R.URL.Query()
	var source engine.SandboxID
	if text := query.Get("sandboxID"); text != "" {
		if source, err = edge.SandboxID(text); err != nil {
			return c.Reply(http.StatusOK, []snapshotInfo{})
		}
	}
	snapshots, err := service.All(c, c.Caller,
		func(ctx context.Context, caller service.Caller, page service.Page) (engine.Page[engine.Snapshot], error) {
			return s.Snapshots.List(ctx, caller, page, "", source, false)
		})
	if err != nil {
		return err
	}
	templates, err := service.All(c, c.Caller, s.Templates.List)
	if err != nil {
		return err
	}
	published := map[engine.SnapshotID][]string{}
	for _, template := range templates {
		id := template.Manifest.Snapshot
		published[id] = append(published[id], builds.NameOf(engine.TemplateRef{Name: template.Name, Tag: template.Tag}))
	}
	var found []snapshotInfo
	wanted := query.Get("name")
	for _, snapshot := range snapshots {
		named := wanted == "" || slices.ContainsFunc(published[snapshot.ID], func(name string) bool {
			return name == wanted || strings.HasPrefix(name, wanted+":")
		})
		if named && snapshot.State == engine.SnapshotReady {
			found = append(found, snapshotInfo{SnapshotID: edge.Shorten(snapshot.ID), Names: append([]string{}, published[snapshot.ID]...)})
		}
	}
	if found, err = page(c, found, func(info snapshotInfo) edge.ShortID { return info.SnapshotID }); err != nil {
		return err
	}
	return c.Reply(http.StatusOK, found)
}
