package guest

import (
	"bufio"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/files"
	"example.com/space/engine/internal/guestapi"
)

func (s *Server) file(c *call) error {
	target, err := files.Resolve(c.File, s.accounts, c.defaults)
	if err != nil {
		return err
	}
	return files.Classify(serveFile(c, target))
}

func serveFile(c *call, target files.Target) error {
	switch c.Op {
	case guestapi.OpStat:
		return c.describe(target.Stat(c.Follow))
	case guestapi.OpMakeDir:
		return c.describe(target.MakeDir())
	case guestapi.OpRemove:
		return c.done(target.Remove(c.Recursive))
	case guestapi.OpSync:
		return c.done(target.Sync())
	case guestapi.OpMove:
		return c.done(target.Move(c.To))
	case guestapi.OpList:
		return sendList(c, target)
	case guestapi.OpReadFile:
		return sendFile(c, target)
	case guestapi.OpReadArchive:
		return c.produce(func(w io.Writer) error { return target.Pack(w, c.Preserve) })
	case guestapi.OpWriteFile, guestapi.OpPutFile:
		return c.describe(target.Write(c.Mode, c.Attributes, c.Exclusive, c.frames.Stream()))
	case guestapi.OpInspect:
		return c.detail(target.Inspect(c.Follow))
	case guestapi.OpChange:
		return c.detail(target.Change(c.Change))
	case guestapi.OpWalk:
		return sendWalk(c, target)
	case guestapi.OpReadFrom:
		return sendFrom(c, target)
	case guestapi.OpScan, guestapi.OpGather, guestapi.OpPrune:
		return serveBatch(c, target)
	case guestapi.OpUpdate:
		updated, err := target.Update(c.frames.Stream())
		return doneWith(c, updated, err)
	default:
		report, err := target.Unpack(c.frames.Stream(), c.Preserve)
		return doneWith(c, report, err)
	}
}

// doneWith reports success with a result, unless there is an error to return.
func doneWith[Result engine.CopyReport | engine.FilesUpdated](c *call, result Result, err error) error {
	if err != nil {
		return err
	}
	return c.send(guestapi.EncodeJSON(guestapi.FrameDone, result))
}

func serveBatch(c *call, target files.Target) error {
	batch, err := target.Batch(guestapi.NewStreamReader(c.frames.Next))
	switch {
	case err != nil:
		return err
	case c.Op == guestapi.OpScan:
		return c.produce(batch.Scan)
	case c.Op == guestapi.OpGather:
		return c.produce(batch.Gather)
	default:
		return c.done(batch.Prune())
	}
}

func (c *call) describe(info engine.FileInfo, err error) error {
	if err != nil {
		return err
	}
	return c.send(guestapi.EncodeJSON(guestapi.FrameFileInfo, info))
}

func (c *call) detail(details guestapi.FileDetails, err error) error {
	if err != nil {
		return err
	}
	return c.send(guestapi.EncodeJSON(guestapi.FrameFileInfo, details))
}

func sendWalk(c *call, target files.Target) error {
	frames := bufio.NewWriterSize(c.conn, 32<<10)
	err := target.Walk(c.Depth, func(entry guestapi.FileDetails) error {
		_, err := frames.Write(guestapi.EncodeJSON(guestapi.FrameFileInfo, entry))
		return err
	})
	// Also after a failure, whose report must not land inside a frame.
	if err := frames.Flush(); err != nil {
		return err
	}
	return c.done(err)
}

func sendFrom(c *call, target files.Target) error {
	file, err := target.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	if c.Offset != 0 {
		if _, err := file.Seek(c.Offset, io.SeekStart); err != nil {
			return err
		}
	}
	if err := c.describe(target.Describe(file)); err != nil {
		return err
	}
	return c.sendRest(file)
}

func sendList(c *call, target files.Target) error {
	entries, err := target.List(c.AfterName, c.Limit)
	if err != nil {
		return err
	}
	var frames []byte
	for _, entry := range entries {
		frames = append(frames, guestapi.EncodeJSON(guestapi.FrameFileInfo, entry)...)
	}
	return c.send(append(frames, guestapi.Encode(guestapi.FrameDone, nil)...))
}

func sendFile(c *call, target files.Target) error {
	file, err := target.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	return c.sendRest(file)
}
