package guest

import (
	"bufio"
	"io"
	"math"
	"net"
	"os"

	"example.com/space/engine/internal/guest/pages"
	"example.com/space/engine/internal/guestapi"
)

// replyStream is a stream of data frames that gathers small writes. It implements tarfs.Sink.
type replyStream struct {
	*bufio.Writer
	conn net.Conn
}

func (c *call) produce(write func(io.Writer) error) error {
	stream := replyStream{bufio.NewWriterSize(guestapi.DataWriter{Conn: c.conn}, guestapi.MaxChunkBytes), c.conn}
	if err := write(stream); err != nil {
		return err
	}
	return c.done(stream.Flush())
}

func (s replyStream) MoveFrom(file *os.File, limit int64) (int64, error) {
	if err := s.Flush(); err != nil {
		return 0, err
	}
	return moveFile(s.conn, file, limit)
}

// moveFile sends up to limit bytes of a file by reference. Where it stops short, reading goes on, or shows why not.
func moveFile(conn net.Conn, file *os.File, limit int64) (moved int64, err error) {
	for moved < limit && err == nil {
		body := pages.FromFile(file, int(min(limit-moved, guestapi.MaxChunkBytes)))
		if body == nil {
			break
		}
		header := guestapi.Encode(guestapi.FrameData, nil)
		guestapi.PutLength(header, len(header)+body.Len())
		moved += int64(body.Len())
		err = pages.Send(conn, header, body)
	}
	return moved, err
}

// sendRest streams a file from its offset to its end.
func (c *call) sendRest(file *os.File) error {
	if info, err := file.Stat(); err == nil && info.Size() >= pages.WorthBytes {
		if _, err := moveFile(c.conn, file, math.MaxInt64); err != nil {
			return err
		}
	}
	return guestapi.SendStream(c.send, file)
}
