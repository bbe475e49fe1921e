package volumes

import (
	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

// Release frees the named volumes from helper sandboxes, so that another sandbox can attach them.
// A name that is unknown, or a volume that another sandbox has, is left for the create to refuse.
func Release(c *edge.Call, e *edge.Edge, names []string) error {
	for _, name := range names {
		volume, err := e.Store.Volume(c, c.Org, name)
		if err == nil {
			err = server{e}.release(c, volume.Volume)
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
	holder, err := s.Store.AnySandbox(c, *volume.AttachedTo)
	if err != nil || (!isHelper(holder) && holder.State != engine.StateDeleting) {
		return err
	}
	return s.dismiss(c, holder.ID)
}

// dismiss returns once the sandbox is deleted, whoever asked first.
func (s server) dismiss(c *edge.Call, id engine.SandboxID) error {
	deletion, err := s.Native.DeleteSandbox(c, id)
	if err == nil {
		_, err = s.Native.Wait(c, deletion)
	}
	if engine.CodeOf(err) == engine.CodeNotFound {
		return nil
	}
	return err
}
