package blob

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Open returns the store at a location: a folder's path, or s3://BUCKET[/PREFIX]. An empty endpoint means AWS.
// S3's region and credentials come from AWS's usual variables, or else from the pod's or the machine's role.
func Open(location, endpoint string) (Store, error) {
	rest, isS3 := strings.CutPrefix(location, "s3://")
	if !isS3 {
		if !path.IsAbs(location) {
			return nil, fmt.Errorf("%q is neither an absolute path nor s3://BUCKET[/PREFIX]", location)
		}
		return Folder(location), nil
	}
	server, err := url.Parse(cmp.Or(endpoint, "https://s3.amazonaws.com"))
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, fmt.Errorf("the S3 endpoint %q is not an http or https URL", endpoint)
	}
	client, err := minio.New(server.Host, &minio.Options{
		Creds: login(endpoint == ""), Secure: server.Scheme == "https", Region: os.Getenv("AWS_REGION"),
	})
	bucket, prefix, _ := strings.Cut(rest, "/")
	return bucketStore{client: client, bucket: bucket, prefix: prefix}, err
}

// login picks one credential provider. A chain would hide why a role failed, and continue unsigned. Only AWS has roles.
func login(onAWS bool) *credentials.Credentials {
	keys := credentials.NewEnvAWS()
	if found, _ := keys.GetWithContext(nil); onAWS && found.SignerType.IsAnonymous() { // variables cannot fail
		return credentials.NewIAM("")
	}
	return keys
}

// partBytes is the most that the client sends in one request. It holds each part of a larger object in memory.
const partBytes = 16 << 20

type bucketStore struct {
	client         *minio.Client
	bucket, prefix string
}

func (b bucketStore) object(key Key) string { return path.Join(b.prefix, string(key)) }

func (b bucketStore) Put(ctx context.Context, key Key, content io.Reader, size int64) error {
	// The client wraps or retries a failed read, and the reader's own error is the one that names the cause.
	source := &errorRecorder{content: content}
	body, err := repeatable(source, size)
	if err == nil {
		_, err = b.client.PutObject(ctx, b.bucket, b.object(key), body, size, minio.PutObjectOptions{NumThreads: 1})
	}
	return cmp.Or(source.failure, b.explain(key, err))
}

// repeatable buffers a single-part object in memory. S3 expects a request to be retried after a 500 or a 503, and the
// client retries only a request whose body it can rewind.
func repeatable(content io.Reader, size int64) (io.Reader, error) {
	if size < 0 || size > partBytes {
		return content, nil
	}
	whole := make([]byte, size+1)                              // the last byte finds content that is too long
	if n, _ := io.ReadFull(content, whole); int64(n) != size { // the caller keeps the reader's own error
		return nil, io.ErrUnexpectedEOF
	}
	return bytes.NewReader(whole[:size]), nil
}

func (b bucketStore) Get(ctx context.Context, key Key) (io.ReadCloser, error) {
	content, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.bucket, b.object(key), minio.GetObjectOptions{})
	return content, b.explain(key, err)
}

func (b bucketStore) Copy(ctx context.Context, from, to Key) error {
	_, err := b.client.CopyObject(ctx, minio.CopyDestOptions{Bucket: b.bucket, Object: b.object(to)},
		minio.CopySrcOptions{Bucket: b.bucket, Object: b.object(from)})
	if err == nil { // S3 may report a failed copy in the body of a 200, which the client does not notice
		_, err = b.Stat(ctx, to)
		return err
	}
	return b.explain(from, err)
}

func (b bucketStore) Stat(ctx context.Context, key Key) (int64, error) {
	info, err := b.client.StatObject(ctx, b.bucket, b.object(key), minio.StatObjectOptions{})
	return info.Size, b.explain(key, err)
}

func (b bucketStore) Delete(ctx context.Context, key Key) error {
	return b.explain(key, b.client.RemoveObject(ctx, b.bucket, b.object(key), minio.RemoveObjectOptions{}))
}

func (b bucketStore) List(ctx context.Context, prefix Prefix) (keys []Key, err error) {
	if err := prefix.Validate(); err != nil {
		return nil, err
	}
	start := b.object(Key(prefix)) + "/"
	for object := range b.client.ListObjectsIter(ctx, b.bucket, minio.ListObjectsOptions{Prefix: start, Recursive: true}) {
		if object.Err != nil {
			return nil, b.explain(Key(prefix), object.Err)
		}
		keys = append(keys, prefix.Key(strings.TrimPrefix(object.Key, start)))
	}
	return keys, ctx.Err() // a cancelled listing just ends
}

func (b bucketStore) DeletePrefix(ctx context.Context, prefix Prefix, keep ...Key) error {
	return deleteEach(ctx, b, prefix, keep)
}

func (b bucketStore) explain(key Key, err error) error {
	if err == nil {
		return nil
	}
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		err = fs.ErrNotExist
	} else if errors.Is(err, fs.ErrNotExist) { // a role's token file is missing, and not the object
		err = errors.New(err.Error())
	}
	return fmt.Errorf("s3://%s/%s: %w", b.bucket, b.object(key), err)
}

type errorRecorder struct {
	content io.Reader
	failure error
}

func (f *errorRecorder) Read(buffer []byte) (int, error) {
	n, err := f.content.Read(buffer)
	if err != io.EOF {
		f.failure = cmp.Or(f.failure, err)
	}
	return n, err
}
