// Package imagetar makes a container image of a template's files: in an archive that is both an OCI layout and what
// `docker save` writes, or in a registry.
package imagetar

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"

	"example.com/space/engine"
)

// Write writes an image of one layer. A tar states sizes first, so the layer waits in a nameless file in spoolDir.
func Write(w io.Writer, template engine.Template, rootfs io.Reader, spoolDir string) error {
	spool, err := newSpool(spoolDir)
	if err != nil {
		return err
	}
	defer spool.Close()
	a := &archive{tar: tar.NewWriter(w)}
	layer := v1.Descriptor{MediaType: types.OCIUncompressedLayer}
	if layer.Digest, layer.Size, err = v1.SHA256(io.TeeReader(rootfs, spool)); err != nil {
		return err
	}
	a.addJSON("oci-layout", map[string]string{"imageLayoutVersion": "1.0.0"})
	a.add(blobPath(layer), layer.Size, io.NewSectionReader(spool, 0, layer.Size))
	config := a.addBlob(types.OCIConfigJSON, configFile(template, layer.Digest))
	manifest := a.addBlob(types.OCIManifestSchema1,
		v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: config, Layers: []v1.Descriptor{layer}})
	manifest.Platform = &v1.Platform{OS: "linux", Architecture: template.Manifest.Architecture}
	saved := tarball.Descriptor{Config: blobPath(config), Layers: []string{blobPath(layer)}}
	if template.Tag != "" && dockerAccepts(template.Name) {
		saved.RepoTags = []string{template.Name + ":" + template.Tag}
		manifest.Annotations = map[string]string{
			"org.opencontainers.image.ref.name": saved.RepoTags[0],
			"io.containerd.image.name":          fullName(template.Name) + ":" + template.Tag,
		}
	}
	a.addJSON("index.json", v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{manifest}})
	a.addJSON("manifest.json", tarball.Manifest{saved})
	if a.err != nil {
		return a.err
	}
	return a.tar.Close()
}

func newSpool(dir string) (*os.File, error) {
	spool, err := os.CreateTemp(dir, ".space-layer-*")
	if err != nil {
		return nil, err
	}
	return spool, os.Remove(spool.Name())
}

// dockerAccepts is stricter than a template's name, and `docker load` refuses an archive for a name that it dislikes.
func dockerAccepts(name string) bool {
	return regexp.MustCompile(`^[a-z0-9]+(([._/]|__|-+)[a-z0-9]+)*$`).MatchString(name)
}

// fullName spells a name as Docker looks it up in containerd's store, which takes the archive's word for it.
func fullName(name string) string {
	host, path, nested := strings.Cut(name, "/")
	if !nested || !strings.Contains(host, ".") && host != "localhost" {
		host, path = "docker.io", name
	}
	if host == "index.docker.io" {
		host = "docker.io"
	}
	if host == "docker.io" && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return host + "/" + path
}

// configuration has Docker's own type for the settings, since the library's lacks a healthcheck's start interval.
type configuration struct {
	v1.ConfigFile
	engine.ImageExtension
	Config dockerspec.DockerOCIImageConfig `json:"config"`
}

func configFile(template engine.Template, layers ...v1.Hash) configuration {
	from := template.Manifest.Config
	var config dockerspec.DockerOCIImageConfig
	config.User, config.WorkingDir, config.Labels, config.StopSignal = from.User, from.Workdir, from.Labels, from.StopSignal
	config.Entrypoint, config.Cmd, config.Shell, config.OnBuild = from.Entrypoint, from.Cmd, from.Shell, from.OnBuild
	config.ExposedPorts, config.Volumes = setOf(eachPort(from.ExposedPorts)), setOf(from.Volumes)
	for _, name := range slices.Sorted(maps.Keys(from.Env)) {
		config.Env = append(config.Env, name+"="+from.Env[name])
	}
	if check := from.Healthcheck; check != nil {
		config.Healthcheck = &dockerspec.HealthcheckConfig{
			Test: check.Test, Retries: check.Retries, Interval: time.Duration(check.Interval), Timeout: time.Duration(check.Timeout),
			StartPeriod: time.Duration(check.StartPeriod), StartInterval: time.Duration(check.StartInterval),
		}
	}
	created := v1.Time{Time: template.CreatedAt}
	return configuration{Config: config, ConfigFile: v1.ConfigFile{
		OS: "linux", Architecture: template.Manifest.Architecture, Created: created, Author: from.Author,
		RootFS:  v1.RootFS{Type: "layers", DiffIDs: layers},
		History: slices.Repeat([]v1.History{{Created: created, CreatedBy: fmt.Sprintf("space template %s@%s", template.Name, template.Digest)}}, len(layers)),
	}}
}

// eachPort spells ranges out, as an image's configuration has none.
func eachPort(exposed []string) (ports []string) {
	for _, text := range exposed {
		var first, last uint16
		var protocol string
		if _, err := fmt.Sscanf(text, "%d-%d/%s", &first, &last, &protocol); err != nil {
			ports = append(ports, text)
		}
		for port := int(first); protocol != "" && port <= int(last); port++ {
			ports = append(ports, fmt.Sprintf("%d/%s", port, protocol))
		}
	}
	return ports
}

func setOf(keys []string) map[string]struct{} {
	set := map[string]struct{}{}
	for _, key := range keys {
		set[key] = struct{}{}
	}
	return set
}

func blobPath(blob v1.Descriptor) string { return "blobs/sha256/" + blob.Digest.Hex }

// archive is a tar writer that ignores writes after its first error.
type archive struct {
	tar *tar.Writer
	err error
}

func (a *archive) add(name string, size int64, content io.Reader) {
	a.addEntry(&tar.Header{Name: name, Size: size, Mode: 0o644}, content)
}

func (a *archive) addEntry(header *tar.Header, content io.Reader) {
	if a.err == nil {
		a.err = a.tar.WriteHeader(header)
	}
	if a.err == nil {
		_, a.err = io.Copy(a.tar, content)
	}
}

func (a *archive) addJSON(name string, value any) {
	data, err := json.Marshal(value)
	a.err = errors.Join(a.err, err)
	a.add(name, int64(len(data)), bytes.NewReader(data))
}

func (a *archive) addBlob(mediaType types.MediaType, value any) v1.Descriptor {
	data, err := json.Marshal(value)
	digest, size, hashErr := v1.SHA256(bytes.NewReader(data))
	a.err = errors.Join(a.err, err, hashErr)
	blob := v1.Descriptor{MediaType: mediaType, Digest: digest, Size: size}
	a.add(blobPath(blob), size, bytes.NewReader(data))
	return blob
}
