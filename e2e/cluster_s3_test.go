//go:build e2e

package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// s3Door is a proxy for the rig's S3 server. While it is shut, it drops every connection.
type s3Door struct {
	*httptest.Server
	shut atomic.Bool
}

func openS3Door(t *testing.T) *s3Door {
	server, err := url.Parse(os.Getenv("KINDRIG_S3_ENDPOINT"))
	h.Check(t, err)
	door, proxy := &s3Door{}, httputil.NewSingleHostReverseProxy(server)
	listener, err := net.Listen("tcp", net.JoinHostPort(server.Hostname(), "0"))
	h.Check(t, err)
	door.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if door.shut.Load() {
			panic(http.ErrAbortHandler)
		}
		r.Header["X-Forwarded-For"] = nil // or the server would check the signature against another host
		proxy.ServeHTTP(w, r)
	})}}
	door.Start()
	t.Cleanup(door.Close)
	return door
}

func bucketClient(t *testing.T) *minio.Client {
	server, err := url.Parse(os.Getenv("KINDRIG_S3_ENDPOINT"))
	h.Check(t, err)
	client, err := minio.New(server.Host, &minio.Options{
		Creds: credentials.NewStaticV4(os.Getenv("KINDRIG_S3_ACCESS_KEY"), os.Getenv("KINDRIG_S3_SECRET_KEY"), ""),
	})
	h.Check(t, err)
	return client
}

func bucketKeys(t *testing.T, prefix string) (keys []string) {
	for object := range bucketClient(t).ListObjectsIter(t.Context(), os.Getenv("KINDRIG_S3_BUCKET"), minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		h.Check(t, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}

func (c bareCluster) testS3Outage(t *testing.T) {
	h.Long(t)
	c.addDatabaseVolume(t)
	door := openS3Door(t)
	own := suite.OwnEngine(t, "outage")
	own.Must(t, append(c.upArgs("outage", os.Getenv("KINDRIG_REGISTRY")), "--s3-endpoint", door.URL)...)
	runner, sleeper, doomed := worked(t, own), worked(t, own), worked(t, own)
	own.Must(t, "suspend", sleeper.ID, doomed.ID)
	if len(bucketKeys(t, "outage/captures/")) == 0 {
		t.Fatal("the suspended sandbox is not in the bucket")
	}

	door.shut.Store(true)
	own.Run(t, "suspend", runner.ID).Fails(1, "shared store")
	own.Run(t, "snapshot", "create", runner.ID).Fails(1, "shared store")
	runner.Is(engine.StateRunning)
	carriesOn(t, runner)
	carriesOn(t, sleeper)
	own.Must(t, "rm", "--force", doomed.ID)
	own.Run(t, "run", "--", "echo", "new").Is(0, "new\n", "")

	door.shut.Store(false)
	runner.Do("suspend")
	runner.Count(1, 3)
	h.Equal(t, "the snapshots", own.Must(t, "snapshot", "ls", "-q"), "")
	h.AwaitNone(t, func() []string { return bucketKeys(t, "outage/captures/") })
}
