package image

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/space/e2e/imagetest"
	"example.com/space/engine"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func tarOf(t *testing.T, content string) []byte {
	return imagetest.Tar(t, imagetest.File("file", 0o644, content))
}

// imageOf has one layer for each tar.
func imageOf(t *testing.T, architecture string, tars ...[]byte) v1.Image {
	var layers []v1.Layer
	for _, content := range tars {
		layers = append(layers, imagetest.Layer(t, content))
	}
	return imagetest.Image(t, architecture, v1.Config{}, layers...)
}

// readLayers takes the results of Resolve or OpenArchive.
func readLayers(t *testing.T, found Image, err error) (tars [][]byte, _ error) {
	for _, layer := range found.Layers {
		content, err := layer.Open(t.Context(), nil)
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(content)
		if check(content.Close()); err != nil {
			return nil, err
		}
		tars = append(tars, data)
	}
	return tars, err
}

func pullAll(t *testing.T, p Puller, ref string, fresh bool) ([][]byte, error) {
	found, err := p.Resolve(t.Context(), ref, fresh)
	return readLayers(t, found, err)
}

func expectPull(t *testing.T, p Puller, ref string, fresh bool, want ...[]byte) {
	t.Helper()
	if got, err := pullAll(t, p, ref, fresh); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("%s: got %d layers and %v, want the %d that were pushed", ref, len(got), err, len(want))
	}
}

func expectError(t *testing.T, err error, code engine.Code, parts ...string) {
	t.Helper()
	if engine.CodeOf(err) != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got %s: %v; want %s with %q", engine.CodeOf(err), err, code, parts)
	}
}

const (
	mockImage    = "registry.test/app:1"
	mockManifest = "/v2/app/manifests/1"
	// cutHeader makes the connection break after a reply's body.
	cutHeader = "Mock-Cut"
)

// mock is a transport that answers in memory, as a registry that has mockImage.
type mock struct {
	files map[string][]byte
	// before may answer in the registry's place.
	before func(http.ResponseWriter, *http.Request) (answered bool)

	mu    sync.Mutex
	asked []string
}

func newMock(t *testing.T, image v1.Image) (*mock, Puller) {
	m := &mock{files: map[string][]byte{"/v2/": {}}}
	m.set(image)
	return m, Puller{Dir: t.TempDir(), Transport: m}
}

func (m *mock) set(image v1.Image) {
	m.files[mockManifest] = must(image.RawManifest())
	m.files["/v2/app/blobs/"+must(image.ConfigName()).String()] = must(image.RawConfigFile())
	for i, layer := range must(image.Layers()) {
		m.files[layerPath(image, i)] = must(io.ReadAll(must(layer.Compressed())))
	}
}

func layerPath(image v1.Image, index int) string {
	return "/v2/app/blobs/" + must(image.Manifest()).Layers[index].Digest.String()
}

func (m *mock) RoundTrip(request *http.Request) (*http.Response, error) {
	m.mu.Lock()
	m.asked = append(m.asked, request.URL.Path)
	m.mu.Unlock()
	w := httptest.NewRecorder()
	if m.before == nil || !m.before(w, request) {
		if content, found := m.files[request.URL.Path]; found {
			must(w.Write(content))
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	}
	reply := w.Result()
	reply.Request = request
	if reply.Header.Get(cutHeader) != "" {
		reply.Body = io.NopCloser(io.MultiReader(reply.Body, iotest.ErrReader(io.ErrUnexpectedEOF)))
	}
	return reply, request.Context().Err()
}

func (m *mock) count(prefix string) (n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, path := range m.asked {
		if strings.HasPrefix(path, prefix) {
			n++
		}
	}
	return n
}
