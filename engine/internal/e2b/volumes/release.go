package volumes

import (
	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

// Release frees the named volumes from helper sandboxes, so that another sandbox can attach them.
// A name that is unknown, or a volume that another sandbox has, is left for the create to refuse.
func Release(c *edge.Call, e *edge.Edge, names []string) error {
	for _, name := range names {
		volume, err := e.Volumes.Find(c, c.Caller, name)
		if err == nil {
			err = server{e}.release(c, volume)
		}
		if err != nil && engine.CodeOf(err) != engine.CodeNotFound {
			return err
		}
	}
	return nil
}

// release also waits for any holder that is being deleted already.
func (s server) release(c *edge.Call, volume engine.Volume) error {
	if volume.AttachedTo == nil {
		return nil
	}
	holder, err := s.Guests.Latest(c, *volume.AttachedTo)
	if err != nil || (!isHelper(holder) && holder.State != engine.StateDeleting) {
		return err
	}
	return s.dismiss(c, holder.ID)
}

// dismiss returns once the sandbox is deleted, whoever asked first.
func (s server) dismiss(c *edge.Call, id engine.SandboxID) error {
	err := s.Perform(c, c.Caller, engine.OpDeleteSandbox, id)
	if engine.CodeOf(err) == engine.CodeNotFound {
		return nil
	}
	return err
}
