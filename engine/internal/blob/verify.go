package blob

import (
	"crypto/sha256"
	"errors"
	"hash"
	"io"

	"example.com/space/engine"
)

// Verified returns a reader of content that fails, instead of ending, unless it held size bytes with that digest.
func Verified(content io.Reader, digest engine.Digest, size int64) io.Reader {
	return &verifier{content: io.LimitReader(content, size+1), sum: sha256.New(), want: digest, left: size}
}

type verifier struct {
	content io.Reader
	sum     hash.Hash
	want    engine.Digest
	left    int64
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.content.Read(p)
	v.sum.Write(p[:n])
	v.left -= int64(n)
	complete := v.left == 0 && engine.DigestFromSum(v.sum.Sum(nil)) == v.want
	// The last bytes are withheld too, for readers that stop at the size and never see the end.
	if (v.left <= 0 || errors.Is(err, io.EOF)) && !complete {
		return 0, engine.Errorf(engine.CodeInvalidRequest, "the content does not match its digest %s: it is damaged or cut short", v.want)
	}
	return n, err
}
