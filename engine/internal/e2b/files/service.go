package files

import (
	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/connectwire"
	"example.com/space/engine/internal/guestapi"
)

// maxListBytes bounds the reply to one ListDir, which has no pages.
const maxListBytes = 32 << 20

type pathRequest struct {
	Path string `json:"path"`
}

type moveRequest struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
}

type listRequest struct {
	Path  string `json:"path"`
	Depth uint32 `json:"depth"`
}

type entryReply struct {
	Entry entry `json:"entry"`
}

type listReply struct {
	Entries []entry `json:"entries,omitempty"`
}

func stat(c *connectwire.Call, in pathRequest) (entryReply, error) {
	file, err := c.Agent.Inspect(c, targetOf(in.Path, c.User), false)
	if absent(err) {
		err = connectwire.Errorf(connectwire.NotFound, "%s", err)
	}
	return entryReply{entryOf(file)}, err
}

func makeDir(c *connectwire.Call, in pathRequest) (entryReply, error) {
	target := targetOf(in.Path, c.User)
	switch old, err := c.Agent.Inspect(c, target, true); {
	case err == nil && old.Type == engine.FileDirectory:
		return entryReply{}, connectwire.Errorf(connectwire.AlreadyExists, "the folder %s already exists", guestapi.Printable(old.Path))
	case err != nil && !absent(err):
		return entryReply{}, err
	}
	made, err := c.Agent.MakeDir(c, target)
	return entryReply{entryOf(guestapi.FileDetails{FileInfo: made})}, inTheWay(err)
}

// inTheWay keeps a conflict from reading as "the folder exists already", which the SDKs take for success.
func inTheWay(err error) error {
	if engine.CodeOf(err) == engine.CodeConflict {
		return invalid("%s", err)
	}
	return err
}

func move(c *connectwire.Call, in moveRequest) (entryReply, error) {
	if in.Source == "" || in.Destination == "" {
		return entryReply{}, invalid("a move needs a source and a destination")
	}
	source := targetOf(in.Source, c.User)
	if fromHome := targetOf(in.Destination, c.User).FromHome; fromHome != source.FromHome { // The agent reads both paths alike.
		found, err := stat(c, pathRequest{in.Source})
		if err != nil {
			return entryReply{}, err
		}
		source.Path, source.FromHome = found.Entry.Path, fromHome
	}
	if err := c.Agent.Move(c, source, in.Destination); err != nil {
		return entryReply{}, err
	}
	return stat(c, pathRequest{in.Destination})
}

func remove(c *connectwire.Call, in pathRequest) (connectwire.Empty, error) {
	if in.Path == "" {
		return connectwire.Empty{}, invalid("the path is empty: name what to remove")
	}
	err := c.Agent.Remove(c, targetOf(in.Path, c.User), true)
	if absent(err) {
		err = nil
	}
	return connectwire.Empty{}, err
}

func listDir(c *connectwire.Call, in listRequest) (reply listReply, err error) {
	const fixedBytes = 200 // of an entry's JSON
	size := 0
	err = c.Agent.Walk(c, targetOf(in.Path, c.User), int(max(in.Depth, 1)), func(file guestapi.FileDetails) error {
		e := entryOf(file)
		size += fixedBytes + len(e.Name) + len(e.Path) + len(e.SymlinkTarget) + len(e.Owner) + len(e.Group) + file.Attributes.Bytes() + 32*len(e.Metadata)
		if size > maxListBytes {
			return invalid("the listing is over the limit of %d MiB: list a part, or less deeply", maxListBytes>>20)
		}
		reply.Entries = append(reply.Entries, e)
		return nil
	})
	return reply, err
}
