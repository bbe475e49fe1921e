package connectwire

import (
	"fmt"
	"io"
	"net/http"

	"connectrpc.com/connect"
	"github.com/klauspost/compress/gzip"
)

// The library keeps no more than maxMessageBytes, but reads and unpacks the rest to report its size. maxReadBytes ends that.
const (
	maxMessageBytes = 32 << 20
	maxReadBytes    = 2 * maxMessageBytes
)

// oneMessage is for a procedure whose request is not a stream.
func oneMessage(handler http.Handler) http.Handler {
	return http.MaxBytesHandler(handler, maxReadBytes)
}

func boundedGzip() connect.HandlerOption {
	return connect.WithCompression("gzip",
		func() connect.Decompressor { return &inflater{} }, func() connect.Compressor { return gzip.NewWriter(io.Discard) })
}

// inflater unpacks one message, up to maxReadBytes.
type inflater struct {
	packed gzip.Reader
	total  int
}

func (i *inflater) Reset(source io.Reader) error {
	i.total = 0
	return i.packed.Reset(source)
}

func (i *inflater) Read(buffer []byte) (int, error) {
	if i.total > maxReadBytes {
		return 0, fmt.Errorf("it unpacks to more than %d MiB", maxReadBytes>>20)
	}
	n, err := i.packed.Read(buffer)
	i.total += n
	return n, err
}

func (i *inflater) Close() error { return i.packed.Close() }
