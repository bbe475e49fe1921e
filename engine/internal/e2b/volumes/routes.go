// Package volumes serves E2B's volumes, which are the engine's own, and the files on them.
package volumes

import (
	"context"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/service"
)

type server struct{ *edge.Edge }

// Routes are the control routes of volumes and their content API.
func Routes(e *edge.Edge) []edge.Route {
	s := server{e}
	return []edge.Route{
		e.Keyed("POST /volumes", s.create),
		e.Keyed("GET /volumes", s.list),
		e.Keyed("GET /volumes/{volume}", s.get),
		e.Keyed("DELETE /volumes/{volume}", s.delete),
		s.content("GET /volumecontent/{volume}/file", readFile),
		s.content("PUT /volumecontent/{volume}/file", writeFile, "uid", "gid", "mode", "force"),
		s.content("GET /volumecontent/{volume}/dir", listFolder, "depth"),
		s.content("POST /volumecontent/{volume}/dir", makeFolder, "uid", "gid", "mode", "force"),
		s.content("GET /volumecontent/{volume}/path", describePath),
		s.content("PATCH /volumecontent/{volume}/path", changePath),
		s.content("DELETE /volumecontent/{volume}/path", removePath),
	}
}

type volumeReply struct {
	ID    edge.ShortID `json:"volumeID"`
	Name  string       `json:"name"`
	Token string       `json:"token,omitempty"`
}

func (s server) withToken(c *edge.Call, volume engine.Volume) volumeReply {
	id := edge.Shorten(volume.ID)
	return volumeReply{ID: id, Name: volume.Name, Token: s.Grant(edge.ForVolume, id, c.Token)}
}

func (s server) create(c *edge.Call) error {
	request, err := edge.Body[struct {
		Name string `json:"name"`
	}](c.R)
	if err != nil {
		return err
	}
	volume, err := s.Volumes.Create(c, c.Caller, engine.CreateVolume{Name: request.Name}, service.Key{})
	if err != nil {
		return err
	}
	return c.Reply(http.StatusCreated, s.withToken(c, volume))
}

func (s server) list(c *edge.Call) error {
	volumes, err := service.All(c, c.Caller,
		func(ctx context.Context, caller service.Caller, page service.Page) (engine.Page[engine.Volume], error) {
			return s.Volumes.List(ctx, caller, page, "")
		})
	if err != nil {
		return err
	}
	replies := make([]volumeReply, len(volumes))
	for i, volume := range volumes {
		replies[i] = volumeReply{ID: edge.Shorten(volume.ID), Name: volume.Name}
	}
	return c.Reply(http.StatusOK, replies)
}

func (s server) get(c *edge.Call) error {
	volume, err := s.named(c)
	if err != nil {
		return err
	}
	return c.Reply(http.StatusOK, s.withToken(c, volume))
}

func (s server) delete(c *edge.Call) error {
	volume, err := s.named(c)
	if err != nil {
		return err
	}
	if err := s.release(c, volume); err != nil {
		return err
	}
	_, err = s.Volumes.Delete(c, c.Caller, volume.ID, service.Key{})
	return c.NoContent(err)
}

// named returns the caller's volume that the route names, as it is now.
func (s server) named(c *edge.Call) (engine.Volume, error) {
	text := c.R.PathValue("volume")
	id, ok := edge.Lengthen[engine.VolumeID](engine.VolumeIDPrefix, text)
	if !ok {
		return engine.Volume{}, engine.Errorf(engine.CodeNotFound, "volume %.80q does not exist", text)
	}
	return s.Volumes.Get(c, c.Caller, id)
}
