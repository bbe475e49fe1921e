package image

import (
	"encoding/json"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"example.com/space/e2e/imagetest"
	"example.com/space/engine"
)

func TestPullFromARealRegistry(t *testing.T) {
	server := imagetest.StartRegistry(t, "127.0.0.1")
	puller := func(password string) Puller {
		login := engine.RegistryCredential{Registry: server.Host, Username: server.Username, Password: password}
		return Puller{Dir: t.TempDir(), Transport: &http.Transport{}, Credentials: []engine.RegistryCredential{login}}
	}
	a, b, c := tarOf(t, "a"), tarOf(t, "b"), tarOf(t, "c")
	oci := mutate.ConfigMediaType(mutate.MediaType(imagetest.Image(t, "amd64", v1.Config{},
		imagetest.Layer(t, a, tarball.WithMediaType(types.OCILayer)),
		imagetest.Layer(t, b, tarball.WithCompression(compression.ZStd), tarball.WithMediaType(types.OCILayerZStd)),
		static.NewLayer(c, types.OCIUncompressedLayer),
	), types.OCIManifestSchema1), types.OCIConfigJSON)
	arm, damaged := imageOf(t, "arm64", c), imagetest.Layer(t, tarOf(t, "damaged"))
	index := imagetest.Index(t, arm, oci)
	server.Push(t, "app:oci", index)
	server.Push(t, "app:docker", mutate.IndexMediaType(imagetest.Index(t, arm, imageOf(t, "amd64", b, a, b)), types.DockerManifestList))
	server.Push(t, "app:arm", arm)
	server.Push(t, "app:others", imagetest.Index(t, arm, imageOf(t, "riscv64", a)))
	server.Push(t, "app:chart", mutate.ConfigMediaType(oci, "application/vnd.cncf.helm.config.v1+json"))
	server.Push(t, "app:damaged", imagetest.Image(t, "amd64", v1.Config{}, damaged))
	server.Damage(t, damaged)

	app, shared := server.Host+"/app", puller(server.Password)
	var builds sync.WaitGroup
	for range 3 {
		builds.Go(func() { expectPull(t, shared, app+":oci", true, a, b, c) })
	}
	builds.Wait()
	expectPull(t, shared, app+":docker", true, b, a, b)
	expectPull(t, puller(server.Password), app+":ignored@"+must(index.Digest()).String(), true, a, b, c)

	anonymous := puller(server.Password)
	anonymous.Credentials[0].Registry = "elsewhere.test"
	closed := must(net.Listen("tcp", "127.0.0.1:0"))
	check(closed.Close())
	for _, bad := range []struct {
		puller Puller
		ref    string
		code   engine.Code
		says   []string
	}{
		{anonymous, app + ":oci", engine.CodeForbidden, []string{"wants a login", "401", "`docker login " + server.Host + "`"}},
		{puller("wrong"), app + ":oci", engine.CodeForbidden, []string{"refused your login", "`docker login " + server.Host + "`"}},
		{shared, app + ":missing", engine.CodeNotFound, []string{"app:missing", "no such image"}},
		{shared, app + ":arm", engine.CodeInvalidRequest, []string{`"linux/arm64"`, "--platform linux/amd64"}},
		{shared, app + ":others", engine.CodeInvalidRequest, []string{`"linux/arm64, linux/riscv64"`}},
		{shared, app + ":chart", engine.CodeInvalidRequest, []string{"not a container image", "helm"}},
		{shared, app + ":damaged", engine.CodeInvalidRequest, []string{"layer " + must(damaged.Digest()).Hex[:12] + " is corrupt"}},
		{shared, closed.Addr().String() + "/app", engine.CodeServiceUnavailable, []string{"cannot reach", "connection refused"}},
	} {
		_, err := pullAll(t, bad.puller, bad.ref, true)
		expectError(t, err, bad.code, bad.says...)
	}
}

func TestRegistry(t *testing.T) {
	for ref, want := range map[string]string{
		"python": "index.docker.io", "docker.io/library/python:3": "index.docker.io", "ghcr.io/a/b": "ghcr.io",
		"localhost:5000/app": "localhost:5000", "localhost/app": "localhost", "[::1]:5000/app@sha256:" + strings.Repeat("a", 64): "[::1]:5000",
		"": "", "Python": "", "https://ghcr.io/a/b": "", "ghcr.io/a/../b": "", "app:..": "", "app@sha256:abc": "", "two words": "",
	} {
		if got, err := Registry(ref); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q and %v, want %q", ref, got, err, want)
		}
	}
}

func TestConfigurationIsKeptWhole(t *testing.T) {
	got := must(parseConfiguration([]byte(`{"os": "linux", "architecture": "amd64", "config": {
		"Env": ["A=1", "B=x=y", "EMPTY=", "UNSET", "A=2"], "User": "9:9", "WorkingDir": "/w", "Entrypoint": ["e"], "Cmd": ["c"],
		"Shell": ["bash", "-c"], "Labels": {"k": "v"}, "ExposedPorts": {"80/tcp": {}, "53/udp": {}}, "Volumes": {"/v": {}},
		"StopSignal": "SIGINT", "OnBuild": ["RUN true"],
		"Healthcheck": {"Test": ["CMD", "t"], "Interval": 1000000000, "Timeout": 2, "StartPeriod": 3, "StartInterval": 4, "Retries": 5}}}`), 0)).image()
	want := Image{ID: got.ID, Config: engine.ImageConfig{
		OnBuild: []string{"RUN true"},
		Env:     map[string]string{"A": "2", "B": "x=y", "EMPTY": ""}, User: "9:9", Workdir: "/w", Entrypoint: []string{"e"}, Cmd: []string{"c"},
		Shell: []string{"bash", "-c"}, Labels: map[string]string{"k": "v"}, ExposedPorts: []string{"53/udp", "80/tcp"}, Volumes: []string{"/v"},
		StopSignal: "SIGINT", Healthcheck: &engine.Healthcheck{
			Test: []string{"CMD", "t"}, Interval: engine.Duration(time.Second), Timeout: 2, StartPeriod: 3, StartInterval: 4, Retries: 5,
		},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBadManifestsAreRefusedBeforeAnyLayer(t *testing.T) {
	image := imageOf(t, "amd64", tarOf(t, "a"), tarOf(t, "b"))
	for says, change := range map[string]func(*v1.Manifest){
		"layers is over the limit of 32 GiB": func(m *v1.Manifest) { m.Layers[0].Size, m.Layers[1].Size = 20<<30, 20<<30 },
		"configuration is over the limit":    func(m *v1.Manifest) { m.Config.Size = 1 << 30 },
		"manifest is over the limit":         func(m *v1.Manifest) { m.ArtifactType = strings.Repeat("x", maxDocumentBytes) },
		"needs a SHA-256 digest":             func(m *v1.Manifest) { m.Layers[0].Digest.Hex = "../a" },
		"for each of its 1 layers":           func(m *v1.Manifest) { m.Layers = m.Layers[:1] },
		"retired manifest format":            func(m *v1.Manifest) { m.SchemaVersion = 1 },
		"not a container image":              func(m *v1.Manifest) { m.Layers[0].MediaType = "application/vnd.dev.cosign.simplesigning.v1+json" },
	} {
		registry, puller := newMock(t, image)
		changed := must(image.Manifest()).DeepCopy()
		change(changed)
		registry.files[mockManifest] = must(json.Marshal(changed))
		_, err := puller.Resolve(t.Context(), mockImage, true)
		expectError(t, err, engine.CodeInvalidRequest, says)
	}
}

func TestPartitionsShareNothing(t *testing.T) {
	layer := tarOf(t, "a")
	image := imageOf(t, "amd64", layer)
	registry, first := newMock(t, image)
	second := first
	second.Partition = "other"
	expectPull(t, first, mockImage, false, layer)

	registry.before = func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(http.StatusForbidden); return true }
	for _, ref := range []string{mockImage, "elsewhere.test/app@" + must(image.Digest()).String()} {
		expectPull(t, first, ref, false, layer)
		_, err := pullAll(t, second, ref, false)
		expectError(t, err, engine.CodeForbidden)
	}
	registry.before = nil
	if must(first.Resolve(t.Context(), mockImage, false)).ID == must(second.Resolve(t.Context(), mockImage, false)).ID {
		t.Error("one would find the files that the other has unpacked")
	}
}

func TestContentMustMatchItsDigests(t *testing.T) {
	image := imageOf(t, "amd64", tarOf(t, "a"))
	registry, puller := newMock(t, image)
	registry.files["/v2/app/blobs/"+must(image.ConfigName()).String()] = []byte("{}")
	_, err := pullAll(t, puller, mockImage, true)
	expectError(t, err, engine.CodeInvalidRequest, "configuration is corrupt")

	other := "sha256:" + strings.Repeat("0", 64)
	registry.files["/v2/app/manifests/"+other] = registry.files[mockManifest]
	_, err = pullAll(t, puller, "registry.test/app@"+other, true)
	expectError(t, err, engine.CodeInvalidRequest, "manifest is corrupt")

	config, changed := must(image.ConfigFile()).DeepCopy(), must(image.Manifest()).DeepCopy()
	config.RootFS.DiffIDs[0] = must(v1.NewHash(other))
	document := must(json.Marshal(config))
	changed.Config.Digest = must(v1.NewHash(string(engine.DigestOf(document))))
	registry.files["/v2/app/blobs/"+changed.Config.Digest.String()], registry.files[mockManifest] = document, must(json.Marshal(changed))
	_, err = pullAll(t, puller, mockImage, true)
	expectError(t, err, engine.CodeInvalidRequest, "layer", "is corrupt")
}
