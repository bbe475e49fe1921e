package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"io/fs"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/tree/compressed"
)

const progressInterval = 200 * time.Millisecond

// shortName is how Docker shows a layer.
func shortName(digest engine.Digest) string { return digest.Hex()[:12] }

// digestOfStream reads to the end.
func digestOfStream(ctx context.Context, content io.Reader) (engine.Digest, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, meter{ctx: ctx, from: content})
	return engine.DigestFromSum(sum.Sum(nil)), err
}

// meter is a reader that fails once its context ends. It reports the size of each read to count, if that is set.
type meter struct {
	ctx   context.Context
	from  io.Reader
	count func(n int)
}

func (m meter) Read(buffer []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.from.Read(buffer)
	if m.count != nil {
		m.count(n)
	}
	return n, err
}

// layerReader is a layer's tar. It ends in an error unless the tar has the digest that the configuration gives.
type layerReader struct {
	ctx    context.Context
	name   string
	diffID engine.Digest
	sum    hash.Hash
	plain  io.ReadCloser
	file   io.Closer
}

// openLayer decompresses stored, which reads from file. Closing the result closes file.
func openLayer(ctx context.Context, name string, diffID engine.Digest, stored io.Reader, file io.Closer) (io.ReadCloser, error) {
	l := &layerReader{ctx: ctx, name: name, diffID: diffID, sum: sha256.New(), file: file}
	var err error
	if l.plain, err = compressed.Decompress(meter{ctx: ctx, from: stored}); err != nil {
		file.Close()
		return nil, l.explain(err)
	}
	return l, nil
}

func (l *layerReader) Read(buffer []byte) (int, error) {
	n, err := l.plain.Read(buffer)
	l.sum.Write(buffer[:n])
	switch {
	case err == io.EOF && engine.DigestFromSum(l.sum.Sum(nil)) != l.diffID:
		return n, l.explain(errMismatch)
	case err == nil || err == io.EOF:
		return n, err
	default:
		return n, l.explain(err)
	}
}

func (l *layerReader) explain(err error) error {
	if _, ofTheDisk := errors.AsType[*fs.PathError](err); ofTheDisk || l.ctx.Err() != nil {
		return failure(l.ctx, "read layer "+l.name, err)
	}
	return corrupt("layer "+l.name, err)
}

func (l *layerReader) Close() error {
	l.plain.Close() // Read has reported its errors
	return l.file.Close()
}
