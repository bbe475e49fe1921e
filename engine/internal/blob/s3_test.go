package blob

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// These tests cover what a healthy server never does. TestS3 runs against a real one.

func mockBucket(t *testing.T, handler http.HandlerFunc) Store {
	t.Helper()
	t.Setenv("AWS_REGION", "test-1")
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	store, err := Open("s3://bucket/prefix", server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestAPutIsRepeatedWhenS3SaysSlowDown(t *testing.T) {
	const ending = "the last bytes"
	for _, size := range []int{len(ending), partBytes, partBytes + len(ending)} {
		var refused, arrived atomic.Bool
		store := mockBucket(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			switch {
			case r.URL.Query().Has("uploads"):
				_, _ = io.WriteString(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
			case r.Method == http.MethodPost:
				_, _ = io.WriteString(w, "<CompleteMultipartUploadResult><Bucket>bucket</Bucket></CompleteMultipartUploadResult>")
			case !bytes.Contains(body, []byte(ending)):
			case !refused.Swap(true):
				w.WriteHeader(http.StatusServiceUnavailable)
				_, _ = io.WriteString(w, "<Error><Code>SlowDown</Code></Error>")
			default:
				arrived.Store(true)
			}
		})
		content := io.MultiReader(bytes.NewReader(make([]byte, size-len(ending))), strings.NewReader(ending))
		if err := store.Put(t.Context(), "key", content, int64(size)); err != nil || !arrived.Load() {
			t.Errorf("%d bytes: got %v, and the second try arrived: %t", size, err, arrived.Load())
		}
	}
}

func TestShortContentIsNotSent(t *testing.T) {
	store := mockBucket(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("it sent %s %s", r.Method, r.URL) })
	for _, content := range []string{"", "abc"} {
		if err := store.Put(t.Context(), "key", strings.NewReader(content), 4); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%q for 4 bytes: %v", content, err)
		}
	}
}

// The token's file is read before any request, so this reaches no server.
func TestARoleThatCannotBeAssumedSaysWhy(t *testing.T) {
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"} {
		t.Setenv(name, "")
	}
	token := filepath.Join(t.TempDir(), "token")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", token)
	_, err := login(true).GetWithContext(nil)
	if err == nil || !strings.Contains(err.Error(), token) {
		t.Fatalf("got %v, want the missing token named", err)
	}
	if err := (bucketStore{}).explain("key", err); errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v passes for a missing object", err)
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	if got, err := login(true).GetWithContext(nil); err != nil || got.AccessKeyID != "id" {
		t.Errorf("with a key, the login is %q, %v", got.AccessKeyID, err)
	}
}
