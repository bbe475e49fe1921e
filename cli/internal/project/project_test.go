package project

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	memoryregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"example.com/space/cli/internal/ports"
	"example.com/space/cli/internal/registry"
	"example.com/space/engine"
)

type files map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f files) write(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name, text := range f {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

func (f files) load(t testing.TB) *Project {
	t.Helper()
	p, err := Load(f.write(t))
	must(t, err)
	return p
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

const wholeFile = `dockerfile: Dockerfile
context: .
target: dev
build_args: {A: 1}
packages: [jq]
user: 1000
cpus: 2
memory: 2g
disk: 20GiB
network: packages
allow: ["*.example.com"]
deny: evil.example.com
secrets: [TOKEN]
env: {VERSION: 1.10, ANSWER: no, EMPTY: ""}
host_env: [SPACE_TEST_UNSET]
ports: [3000, "8080:80"]
setup:
  - |
    echo one
    echo two
setup_inputs: [scripts/]
start: npm run dev
`

func TestTheFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(wholeFile)
	must(t, err)
	for _, text := range []string{wholeFile, "\ufeff" + strings.ReplaceAll(wholeFile, "\n", "\r\n"), utf16, "---\n" + wholeFile + "...\n"} {
		p := files{FileName: text, "Dockerfile": ""}.load(t)
		equal(t, p.Env, map[string]string{"VERSION": "1.10", "ANSWER": "no", "EMPTY": ""})
		equal(t, p.Resources, engine.Resources{VCPU: 2, MemoryMiB: 2048, DiskMiB: 20480})
		equal(t, p.Ports, []ports.Mapping{{Local: 3000, Remote: 3000}, {Local: 8080, Remote: 80}})
		equal(t, p.Setup, []Command{shell("echo one\necho two")})
		equal(t, *p.Build, Build{Dockerfile: p.Dir + "/Dockerfile", Context: p.Dir, Target: "dev", Args: map[string]string{"A": "1"}})
	}
}

func TestAMistakeNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"cpus: 1\nprots: [1]":         `line 2: unknown key "prots"`,
		"cpus: 1\ncpus: 2":            "line 2: cpus is already on line 1",
		"cpus: 1.5":                   "line 1: write a whole number",
		"memory: 2048":                "line 1: give it a unit",
		"\nallow: []":                 "line 2: the list is empty",
		"network:":                    "line 1: the value is missing",
		"setup:\n - ok\n - echo a: b": "line 3: write one value here",
		"env:\n  TOKEN:":              "line 2: TOKEN needs one value",
		"env: [A=b]":                  "line 1: write a line NAME: VALUE",
		"template: a\nimage: b":       "line 2: image cannot be used with template",
		"target: a":                   "line 1: target needs a dockerfile",
		"dockerfile: missing":         "no such file",
		"packages: ['-o x']":          "not a Debian package",
		"ports: [70000]":              "line 1: \"70000\" is not PORT",
		"cpus: 1\n---\ncpus: 2":       "line 3: a second document",
		"setup:\n\t- a":               "line 2",
		"- a":                         "line 1: write KEY: VALUE",
		strings.Repeat("#", 300<<10):  "over the limit",
	} {
		if _, err := Load(files{FileName: text}.write(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheSchemaMatchesTheFile(t *testing.T) {
	var schema jsonschema.Schema
	must(t, json.Unmarshal([]byte(Schema), &schema))
	equal(t, slices.Sorted(maps.Keys(schema.Properties)), slices.Sorted(maps.Keys(new(Project).keys(&Build{}))))
	resolved, err := schema.Resolve(nil)
	must(t, err)
	validate := func(text string) error {
		var document map[string]any
		must(t, yaml.Unmarshal([]byte(text), &document))
		return resolved.Validate(document)
	}
	must(t, validate(wholeFile))
	if validate("prots: 1") == nil || validate("template: a\nimage: b") == nil {
		t.Error("the schema accepts what the parser refuses")
	}
	for _, toolchain := range slices.Concat(toolchains...) {
		dir := files{toolchain.file: ""}.write(t)
		must(t, validate(Detect(dir)))
		p, err := Load(dir)
		must(t, err)
		equal(t, p.Setup, []Command{shell(toolchain.setup)})
	}
}

func TestAnyEditOfAFileIsReadOrRefused(t *testing.T) {
	dir := files{"Dockerfile": ""}.write(t)
	const container = `{"image": "a", "features": {"x/y:1": {"v": 1}}, "appPort": 1, "postCreateCommand": {"a": ["b"]}, "containerEnv": {"A": "${localEnv:B}"}}`
	rapid.Check(t, func(t *rapid.T) {
		edit := func(text string) string {
			from := rapid.IntRange(0, len(text)).Draw(t, "from")
			return text[:from] + rapid.SampledFrom([]string{"", "null", "[", "{}", "&a ", "*a", "\"", "\n", ": "}).Draw(t, "text") + text[min(from+rapid.IntRange(0, 9).Draw(t, "cut"), len(text)):]
		}
		for _, err := range []error{
			(&Project{Dir: dir, Env: map[string]string{}}).parseFile(edit(wholeFile)), (&Project{Dir: dir}).parseDevcontainer(edit(container)),
		} {
			if err != nil && (strings.Contains(err.Error(), "Go ") || strings.Contains(err.Error(), "project.")) {
				t.Fatalf("the error is Go's own: %v", err)
			}
		}
	})
}

func TestAllThatIsOutsideTheProjectIsAGrant(t *testing.T) {
	outside := files{"Dockerfile": "", FileName: ""}.write(t)
	dir := files{FileName: "dockerfile: link/Dockerfile\nsecrets: A\nhost_env: B\n" +
		"allow: [example.com, 10.0.0.0/8, 'private:db.corp', 'HOST.space.internal:22']"}.write(t)
	must(t, os.Symlink(outside, filepath.Join(dir, "link")))
	p, err := Load(dir)
	must(t, err)
	equal(t, p.Grants("FROM base\nFROM ghcr.io/a/b\nFROM localhost:5000/a"), []Grant{
		`the address "10.0.0.0/8"`, `the address "HOST.space.internal:22"`, `the address "private:db.corp"`,
		Grant(`the path "` + outside + `/Dockerfile"`), `the registry "localhost:5000"`, `the secret "A"`, `your variable "B"`,
	})

	p = files{".devcontainer/Dockerfile": "", ".devcontainer/devcontainer.json": `{"mounts": ["${localEnv:HOME}"], "features": {"10.0.0.1/a/b": {}},
		"build": {"dockerfile": "Dockerfile", "context": "../..", "args": {"A": "\u0024{localEnv:TOKEN}"}}}`}.load(t)
	equal(t, p.Grants(""), []Grant{Grant(`the path "` + filepath.Dir(p.Dir) + `"`), `the registry "10.0.0.1"`, `your variable "TOKEN"`})
	equal(t, p.Unsupported, []string{"mounts"})

	linked := t.TempDir()
	must(t, os.Symlink(filepath.Join(outside, FileName), filepath.Join(linked, FileName)))
	if _, err := Load(linked); err == nil {
		t.Error("a project file that is a link to the outside was read")
	}
}

func TestOnlyANewGrantIsAskedFor(t *testing.T) {
	approvals, asked := Approvals(t.TempDir()), errors.New("asked")
	refuse := func(func(Grant) bool) error { return asked }
	p := &Project{Dir: "/a"}
	equal(t, approvals.Require(p, nil, refuse), nil)
	equal(t, approvals.Require(p, []Grant{"a", "b"}, refuse), asked)
	must(t, approvals.Require(p, []Grant{"a", "b"}, func(func(Grant) bool) error { return nil }))
	equal(t, approvals.Require(&Project{Dir: "/b"}, []Grant{"a"}, refuse), asked)
	equal(t, approvals.Require(p, []Grant{"a"}, refuse), nil)
	equal(t, approvals.Require(p, []Grant{"a", "b"}, refuse), asked)
}

func TestWhatOutdatesASetup(t *testing.T) {
	p := files{FileName: "setup: ./tools/install.sh\nsetup_inputs: [db/, '*.sql']"}.load(t)
	for name, want := range map[string]bool{
		"web/package-lock.json": true, "go.sum": true, "tools/install.sh": true, "db/a/b": true, "a.sql": true, "src/main.go": false, "README.md": false,
	} {
		if p.AffectsSetup(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func pushFeature(t *testing.T, ref, metadata string) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	must(t, errors.Join(archive.AddFS(os.DirFS(files{featureFile: metadata, "install.sh": ""}.write(t))), archive.Close()))
	digest, size, err := v1.SHA256(bytes.NewReader(packed.Bytes()))
	must(t, err)
	tag, err := registry.Open(ref)
	must(t, err)
	layer := v1.Descriptor{MediaType: "application/vnd.devcontainers.layer.v1+tar", Digest: digest, Size: size}
	must(t, tag.Put(t.Context(), layer, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }))
	_, err = tag.SetManifest(t.Context(), layer, []v1.Descriptor{layer})
	must(t, err)
}

func TestFeaturesInstallInOrderUnderTheImagesUser(t *testing.T) {
	server := httptest.NewServer(memoryregistry.New(memoryregistry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	at := strings.NewReplacer("HOST", server.Listener.Addr().String()).Replace
	pushFeature(t, at("HOST/f/a:1"), at(`{"installsAfter": ["HOST/f/b", "HOST/f/unused"], "postStartCommand": "${localEnv:HOME}"}`))
	pushFeature(t, at("HOST/f/b:1"), at(`{"dependsOn": {"HOST/f/c:1": {"9 lives": "it's $x"}}}`))
	pushFeature(t, at("HOST/f/c:1"), `{"options": {"version": {"default": true}}}`)
	p := files{".devcontainer.json": at(`{"image": "x", "features": {"HOST/f/a:1": {}, "HOST/f/b:1": "2"}}`)}.load(t)
	layer, err := p.Layer(t.Context(), engine.ImageConfig{Labels: map[string]string{"devcontainer.metadata": `[{"id": "x"}, {"remoteUser": "vscode"}]`}}, t.TempDir())
	must(t, err)
	var steps []string
	for line := range strings.Lines(layer.Instructions) {
		if argv := []string{}; json.Unmarshal([]byte(strings.TrimPrefix(line, "RUN ")), &argv) == nil {
			line = strings.Join(argv[4:], "|")
		}
		steps = append(steps, strings.TrimSpace(line))
	}
	equal(t, steps, []string{
		"USER root", "ADD 2.tar /tmp/feature-0/", "root|vscode|_LIVES=it's $x|VERSION=true", "ADD 1.tar /tmp/feature-1/", "root|vscode|VERSION=2",
		"ADD 0.tar /tmp/feature-2/", "root|vscode", "USER vscode",
	})
	equal(t, layer.Start, []Command{shell("${localEnv:HOME}")})
}

func TestADevcontainersFolderAndItsImagesVariables(t *testing.T) {
	p := files{".devcontainer.json": `{"image": "x", "workspaceFolder": "/workspaces/${localWorkspaceFolderBasename}/api", "remoteEnv": {"B": "own"}}`}.load(t)
	equal(t, []string{p.WorkspaceLink, p.Workdir}, []string{"/workspaces/" + filepath.Base(p.Dir), "api"})
	equal(t, p.Environment(engine.ImageConfig{
		Env: map[string]string{"A": "a"}, Labels: map[string]string{"devcontainer.metadata": `{"remoteEnv": {"A": "${containerEnv:A}:more", "B": "b"}}`},
	}), map[string]string{"A": "a:more", "B": "own"})
	equal(t, len(files{".devcontainer.json": `{"image": "x", "workspaceFolder": "/workspace"}`}.load(t).Unsupported), 1)
}

func TestARegistryCannotHideInADockerfile(t *testing.T) {
	p := &Project{Dir: "/a", Build: &Build{Args: map[string]string{"GIVEN": "db.lan"}}}
	for dockerfile, want := range map[string]string{
		"ARG V=\"22 \"\nARG W=1\nFROM --platform=$BUILDPLATFORM node:$W AS a\nFROM a-$TARGETARCH\nCOPY --from=a . .": "[]",
		"ARG V\nFROM mcr.microsoft.com/devcontainers/go:${V:-1}":                                                     "[]",
		"ARG A=local B=\"host:5000\"\nFROM ${A}$B/x":                                                                 `[the registry "localhost:5000"]`,
		"ARG GIVEN=ghcr.io\nFROM $GIVEN/x":                                                                           `[the registry "db.lan"]`,
		"FROM db.l\\\r\n# a comment\n\nan/x":                                                                         `[the registry "db.lan"]`,
		"FROM base\nRUN --mount=type=bind,from=10.0.0.1/x,target=/x ls":                                              `[the registry "10.0.0.1"]`,
		"ARG A=a\nARG A=db.lan/x\nFROM $A":                                                                           `[an image from any registry, named by "$A"]`,
		"FROM ${A:-db.lan}/x":                                                                                        `[an image from any registry, named by "${A:-db.lan}/x"]`,
	} {
		if got := fmt.Sprint(p.Grants(dockerfile)); got != want {
			t.Errorf("%q gives %s", dockerfile, got)
		}
	}
}
