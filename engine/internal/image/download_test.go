package image

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"example.com/space/e2e/imagetest"
	"example.com/space/engine"
)

func TestStoreSparesTheNetworkAndHeals(t *testing.T) {
	a, b := tarOf(t, "a"), tarOf(t, "b")
	registry, puller := newMock(t, imageOf(t, "amd64", a))
	expectPull(t, puller, mockImage, false, a)
	files, longAgo := must(filepath.Glob(puller.Dir+"/*")), time.Unix(1, 0)
	for _, file := range files {
		check(os.Chtimes(file, longAgo, longAgo))
	}
	before := registry.count("/")
	expectPull(t, puller, mockImage, false, a)
	if registry.count("/") != before {
		t.Errorf("a remembered tag asked for %q", registry.asked[before:])
	}
	for _, file := range files {
		if must(os.Stat(file)).ModTime().Equal(longAgo) {
			t.Errorf("%s was not marked as used", file)
		}
		check(os.WriteFile(file, []byte("rotten"), 0o600))
	}
	expectPull(t, puller, mockImage, false, a)

	registry.set(imageOf(t, "amd64", b))
	expectPull(t, puller, mockImage, false, a)
	expectPull(t, puller, mockImage, true, b)
	expectPull(t, puller, mockImage, false, b)
}

func TestLayersAreFetchedAheadAndOutliveACallerOrAPrune(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tars [][]byte
		for n := range downloadsAtOnce + 2 {
			tars = append(tars, tarOf(t, strconv.Itoa(n)))
		}
		registry, puller := newMock(t, imageOf(t, "amd64", tars...))
		found := must(puller.Resolve(t.Context(), mockImage, true))
		before := registry.count("/")
		first, cancel := context.WithCancel(t.Context())
		registry.before = func(http.ResponseWriter, *http.Request) bool {
			<-first.Done()
			return false
		}
		go func() {
			if _, err := found.Layers[0].Open(first, nil); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v from a canceled download", err)
			}
		}()
		synctest.Wait()
		if running := registry.count("/") - before; running != downloadsAtOnce {
			t.Errorf("%d downloads ran at once", running)
		}
		cancel()
		synctest.Wait()
		for i, layer := range found.Layers {
			content := must(layer.Open(t.Context(), nil))
			synctest.Wait()
			check(os.RemoveAll(puller.Dir))
			if !bytes.Equal(must(io.ReadAll(content)), tars[i]) {
				t.Errorf("layer %d differs", i)
			}
			check(content.Close())
		}
	})
}

func TestLargeLayerIsStreamedWithProgress(t *testing.T) {
	large := bytes.Repeat([]byte(rand.Text()), 2<<20)
	registry, puller := newMock(t, imagetest.Image(t, "amd64", v1.Config{}, static.NewLayer(large, types.DockerUncompressedLayer)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { must(w.Write(registry.files[r.URL.Path])) }))
	defer server.Close()
	puller.Transport = server.Client().Transport

	var before, after runtime.MemStats
	var last engine.Transfer
	runtime.ReadMemStats(&before)
	layer := must(puller.Resolve(t.Context(), strings.TrimPrefix(server.URL, "http://")+"/app:1", true)).Layers[0]
	content := must(layer.Open(t.Context(), func(now engine.Transfer) { last = now }))
	defer content.Close()
	size := must(io.Copy(io.Discard, content))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; size != int64(len(large)) || allocated > 4<<20 {
		t.Errorf("it read %d of %d bytes, and allocated %d", size, len(large), allocated)
	}
	if want := (engine.Transfer{Name: layer.Name, Bytes: size, Total: size}); last != want {
		t.Errorf("the last progress is %+v, want %+v", last, want)
	}
}

func TestFullDiskIsNamed(t *testing.T) {
	_, puller := newMock(t, imageOf(t, "amd64", tarOf(t, strings.Repeat("x", 100))))
	if err := syscall.Mount("tmpfs", puller.Dir, "tmpfs", 0, "nr_blocks=3"); err != nil { // the manifest, configuration and tag
		t.Skipf("needs root, to mount a small disk: %v", err)
	}
	t.Cleanup(func() { check(syscall.Unmount(puller.Dir, 0)) })
	found := must(puller.Resolve(t.Context(), mockImage, true))
	_, err := readLayers(t, found, nil)
	expectError(t, err, engine.CodeCapacityUnavailable, "disk is full", "space prune")
	if left := must(os.ReadDir(puller.Dir)); len(left) != 3 {
		t.Errorf("it left %v", left)
	}
}

func TestACutDownloadResumes(t *testing.T) {
	for _, servesRanges := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			content := tarOf(t, rand.Text())
			image := imageOf(t, "amd64", content)
			registry, puller := newMock(t, image)
			layer, sent, refuseAt := registry.files[layerPath(image, 0)], 0, 40
			var offsets []int
			registry.before = func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path != layerPath(image, 0) {
					return false
				}
				offset, _ := strconv.Atoi(strings.Trim(r.Header.Get("Range"), "bytes=-"))
				if offsets = append(offsets, offset); sent == refuseAt {
					refuseAt = -1
					w.WriteHeader(http.StatusForbidden)
					return true
				}
				if w.Header().Set(cutHeader, "yes"); servesRanges && offset > 0 {
					w.WriteHeader(http.StatusPartialContent)
				} else {
					offset = 0
				}
				sent = min(sent+10, len(layer))
				must(w.Write(layer[offset:sent]))
				return true
			}
			_, err := pullAll(t, puller, mockImage, true)
			expectError(t, err, engine.CodeForbidden)
			expectPull(t, puller, mockImage, true, content)
			if !slices.Equal(offsets[:7], []int{0, 10, 20, 30, 40, 40, 50}) {
				t.Errorf("it asked from the offsets %v", offsets)
			}
		})
	}
}

func TestMirrorsComeBeforeDockerHubAlone(t *testing.T) {
	content := tarOf(t, "a")
	registry, puller := newMock(t, imageOf(t, "amd64", content))
	puller.Mirrors = []string{"https://empty.test", "http://mirror.test:5000/"}
	var hosts []string
	registry.before = func(w http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/manifests/") {
			hosts = append(hosts, r.URL.Host)
		}
		r.URL.Path = strings.Replace(r.URL.Path, "/library/app/", "/app/", 1)
		if r.URL.Path != "/v2/" && r.URL.Host == "empty.test" || r.URL.Host == "mirror.test:5000" && r.URL.Scheme == "https" && r.URL.Path == "/v2/" {
			w.WriteHeader(http.StatusNotFound)
			return true
		}
		return false
	}
	expectPull(t, puller, "app:1", true, content)
	expectPull(t, puller, mockImage, true, content)
	_, err := pullAll(t, puller, "app:2", true)
	expectError(t, err, engine.CodeNotFound, "docker.io has no such image", "mirror.test:5000 has no such image")
	if want := "empty.test mirror.test:5000 registry.test empty.test mirror.test:5000 index.docker.io"; strings.Join(hosts, " ") != want {
		t.Errorf("it asked %q", hosts)
	}
}
