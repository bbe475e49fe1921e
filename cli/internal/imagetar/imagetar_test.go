package imagetar

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"

	"example.com/space/engine"
)

// member decodes one file of a template's archive.
func member[T any](t *testing.T, template engine.Template, name string) (value T) {
	t.Helper()
	var archive bytes.Buffer
	if err := Write(&archive, template, strings.NewReader("files"), t.TempDir()); err != nil {
		t.Fatal(err)
	}
	for entries := tar.NewReader(&archive); ; {
		header, err := entries.Next()
		if err != nil {
			t.Fatalf("no %s: %v", name, err)
		}
		if header.Name == name {
			if err := json.NewDecoder(entries).Decode(&value); err != nil {
				t.Fatal(err)
			}
			return value
		}
	}
}

func TestContainerdGetsTheNameThatDockerLooksUp(t *testing.T) {
	for name, want := range map[string]string{
		"app":                "docker.io/library/app:1",
		"app.v2":             "docker.io/library/app.v2:1",
		"team/app":           "docker.io/team/app:1",
		"docker.io/app":      "docker.io/library/app:1",
		"localhost/app":      "localhost/app:1",
		"registry.test/a/pp": "registry.test/a/pp:1",
		"app.":               "",
	} {
		index := member[v1.IndexManifest](t, engine.Template{Name: name, Tag: "1"}, "index.json")
		if got := index.Manifests[0].Annotations["io.containerd.image.name"]; got != want {
			t.Errorf("%s is named %q, want %q", name, got, want)
		}
	}
}

func TestAHealthcheckIsKeptWhole(t *testing.T) {
	var template engine.Template
	template.Manifest.Config.Healthcheck = &engine.Healthcheck{Test: []string{"CMD", "true"}, Interval: 1, Timeout: 2, StartPeriod: 3, StartInterval: 4}
	saved := member[[]struct{ Config string }](t, template, "manifest.json")
	check := member[dockerspec.DockerOCIImage](t, template, saved[0].Config).Config.Healthcheck
	if got := [4]time.Duration{check.Interval, check.Timeout, check.StartPeriod, check.StartInterval}; got != [4]time.Duration{1, 2, 3, 4} {
		t.Errorf("its times are %v", got)
	}
}
