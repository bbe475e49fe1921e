package volumes

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/store"
)

const (
	helperPrefix      = "e2b-volume-"
	helperMount       = "/volume"
	helperIdleTimeout = engine.Duration(time.Minute)
	// maxHandovers bounds the tries of one call on a volume that others keep attaching and freeing.
	maxHandovers = 10
)

// mounted is a volume within the sandbox that has it. The host never reads a volume itself.
type mounted struct {
	// agent has the volume as its root, so neither a link nor ".." leads out of it.
	agent *guestapi.Client
	root  engine.FileInfo
}

// errHandover says that the volume is passing from one sandbox to another.
var errHandover = errors.New("the volume has changed hands")

func isHelper(sandbox store.Sandbox) bool { return edge.SettingsOf(sandbox.Sandbox).Hidden }

func isGone(err error) bool {
	failure, ok := edge.AsError(err)
	return ok && failure.Status == http.StatusBadGateway
}

// mount reaches the route's volume, through a helper if no sandbox has it.
// The store attaches a volume to one sandbox at a time, which settles races among callers in any process.
func (s server) mount(c *edge.Call) (mounted, error) {
	for range maxHandovers {
		volume, err := s.named(c)
		if err != nil {
			return mounted{}, err
		}
		if volume.AttachedTo == nil {
			if err := s.startHelper(c, volume); err != nil {
				return mounted{}, err
			}
		} else if found, err := s.enter(c, volume); !errors.Is(err, errHandover) {
			return found, err
		}
	}
	return mounted{}, engine.Errorf(engine.CodeServiceUnavailable, "the volume keeps passing from one sandbox to another: try again")
}

// startHelper takes a conflict for another caller's success.
func (s server) startHelper(c *edge.Call, volume engine.Volume) error {
	creation, err := s.Sandboxes.Create(c, c.Caller, engine.CreateSandbox{
		Template: engine.DefaultTemplate, Name: helperPrefix + string(edge.Shorten(volume.ID)),
		Volumes:       []engine.VolumeMount{{Volume: string(volume.ID), Path: helperMount}},
		Resources:     engine.Resources{VCPU: 1, MemoryMiB: engine.MinMemoryMiB},
		NetworkPolicy: new(engine.NetworkNone.Policy()),
		IdleTimeout:   new(helperIdleTimeout), IdleAction: engine.IdleDelete,
		// An idle delete starts with a pause, which a late call undoes.
		Annotations: edge.Settings{Hidden: true, AutoResume: true}.Annotations(),
	}, service.Options{})
	if err == nil {
		err = s.Operations.Wait(c, c.Caller, creation)
	}
	code := engine.CodeOf(err)
	switch code {
	case "", engine.CodeConflict:
		return nil
	case engine.CodeNotFound: // The SDKs would take that for a missing file.
		code = engine.CodeServiceUnavailable
	}
	return engine.Errorf(code, "the files of volume %s are reached through a small sandbox, which could not start: %s", volume.Name, err)
}

// enter opens a volume in its holder. Its first call also keeps a helper from counting as idle.
func (s server) enter(c *edge.Call, volume engine.Volume) (mounted, error) {
	holder, err := s.Guests.Latest(c, *volume.AttachedTo)
	if err != nil {
		return mounted{}, err
	}
	place := slices.IndexFunc(holder.Volumes, func(mount engine.VolumeMount) bool { return mount.Volume == volume.Name })
	if place < 0 {
		return mounted{}, errHandover
	}
	if err := s.Guests.Admit(c, holder, c.Owner.User); err != nil {
		return mounted{}, err
	}
	guest, err := s.Open(c, holder)
	if err == nil {
		found := mounted{agent: guest.Agent.In(holder.Volumes[place].Path)}
		if found.root, err = found.agent.Stat(c, asRoot("/"), false); err == nil {
			return found, nil
		}
	}
	return mounted{}, s.explain(c, volume, holder, err)
}

// explain says why a holder could not be entered, or makes way for the next.
func (s server) explain(c *edge.Call, volume engine.Volume, seen store.Sandbox, cause error) error {
	holder, err := s.Guests.Latest(c, seen.ID)
	switch {
	case err != nil:
		return err
	case holder.State == engine.StateDeleted && holder.WorkerAway:
		return holder.Reachable()
	case holder.State == engine.StateDeleted || holder.State == engine.StateDeleting ||
		(isHelper(holder) && holder.State == engine.StateFailed):
		if err := s.dismiss(c, holder.ID); err != nil {
			return err
		}
		return errHandover
	case isGone(cause) && holder.Generation != seen.Generation:
		return errHandover
	case holder.State == engine.StateFailed:
		return engine.Errorf(engine.CodeConflict,
			"volume %s is attached to sandbox %s, which has failed: kill it first", volume.Name, edge.Shorten(holder.ID))
	case isGone(cause):
		return engine.Errorf(engine.CodeConflict,
			"volume %s is attached to sandbox %s, which is paused: resume or kill it first", volume.Name, edge.Shorten(holder.ID))
	case engine.CodeOf(cause) == engine.CodeNotFound:
		return engine.Errorf(engine.CodeConflict,
			"sandbox %s no longer has volume %s where it was mounted: kill it first", edge.Shorten(holder.ID), volume.Name)
	default:
		return cause
	}
}
