//go:build e2e

package e2e

import (
	"archive/tar"
	"debug/elf"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	it "example.com/space/e2e/imagetest"
	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// localRegistry is a real registry that the user knows as localhost, and has logged in to.
type localRegistry struct {
	*it.Registry
	t            *testing.T
	name, logins string
}

func startLocalRegistry(t *testing.T) localRegistry {
	address := "127.0.0.1"
	if h.InKind() { // where the cluster reaches the host
		record, err := os.ReadFile(filepath.Join(space.Home, "space-home.json"))
		h.Check(t, err)
		address = h.Decode[struct{ Kind engine.HostNetwork }](t, string(record)).Kind.HostAddress
		if address == "" {
			t.Fatal("the home does not record the host's address")
		}
	}
	r := localRegistry{Registry: it.StartRegistry(t, address), t: t, logins: t.TempDir()}
	_, port, err := net.SplitHostPort(r.Host)
	h.Check(t, err)
	r.name = "localhost:" + port
	if h.InKind() { // the CLI pushes from the host itself
		loopback, err := net.Listen("tcp", "127.0.0.1:"+port)
		h.Check(t, err)
		forwarder := &httptest.Server{Listener: loopback, Config: &http.Server{Handler: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.Host})}}
		forwarder.Start()
		t.Cleanup(forwarder.Close)
	}
	auth := base64.StdEncoding.EncodeToString([]byte(r.Username + ":" + r.Password))
	h.Check(t, os.WriteFile(filepath.Join(r.logins, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, r.name, auth), 0o600))
	return r
}

// template runs `space template args...` with the logins.
func (r localRegistry) template(args ...string) h.Result {
	r.t.Helper()
	cmd := space.Command(append([]string{"template"}, args...)...)
	cmd.Env = append(cmd.Env, "DOCKER_CONFIG="+r.logins)
	return h.Start(r.t, cmd).Wait()
}

// busybox is the host's, which runs as the command that it is named for.
func busybox(t *testing.T) string {
	path, _ := exec.LookPath("busybox")
	program, err := elf.Open(path)
	if err == nil {
		defer program.Close()
	}
	if err != nil || program.Section(".interp") != nil {
		t.Skip("needs a static busybox, from Debian's busybox-static")
	}
	content, err := os.ReadFile(path)
	h.Check(t, err)
	return string(content)
}

// alpineLike has musl and busybox, and none of glibc's loader, bash, /proc, /dev or /tmp.
func alpineLike(t *testing.T) []byte {
	const loader = "/lib/ld-musl-x86_64.so.1"
	musl, err := os.ReadFile(loader)
	if err != nil {
		t.Skip("needs " + loader + ", from Debian's musl")
	}
	entries := []it.Entry{
		it.Dir("bin"), it.Dir("etc"), it.Dir("lib"), it.Dir("root"), it.Dir("srv"),
		it.File("bin/busybox", 0o755, busybox(t)), it.File(loader[1:], 0o755, string(musl)),
		it.File("etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\napp:x:999:999::/srv:/bin/sh\n"), it.File("etc/group", 0o644, "root:x:0:\napp:x:999:\n"),
	}
	for _, command := range strings.Fields("sh cat ls id stat head") {
		entries = append(entries, it.Symlink("bin/"+command, "/bin/busybox"))
	}
	return it.Tar(t, entries...)
}

func inspectTemplate(t *testing.T, name string) engine.Template {
	t.Helper()
	return h.Decode[engine.Template](t, space.Must(t, "template", "inspect", name, "--json"))
}

func TestTemplatePulledFromARegistry(t *testing.T) {
	long(t)
	registry := startLocalRegistry(t)
	owned, planted := it.File("owned", 0o640, "mine"), unique("planted")
	owned.Uid, owned.Gid = 999, 999
	hardLink := it.Entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: "also", Linkname: "owned", Mode: 0o640, Uid: 999, Gid: 999}}
	config := v1.Config{Env: []string{"PATH=/bin", "GREETING=hello there"}, User: "app", WorkingDir: "/srv"}
	image := it.Image(t, "amd64", config,
		it.Layer(t, alpineLike(t)),
		it.Layer(t, it.Tar(t, it.File("a", 0o644, "a"), it.Dir("d"), it.File("d/old", 0o644, "old"), owned, hardLink, it.File("setuid", 0o4755, ""))),
		it.Layer(t, it.Tar(t, it.File(".wh.a", 0, ""), it.File("d/new", 0o644, "new"), it.File("d/.wh..wh..opq", 0, ""),
			it.Symlink("link", "/etc"), it.File("link/"+planted, 0o644, "inside"))),
	)
	arm := it.Image(t, "arm64", v1.Config{}, it.Layer(t, it.Tar(t, it.File("arm", 0o644, ""))))
	name := unique("pulled")
	ref := registry.name + "/" + name
	registry.Push(t, name+":1", it.Index(t, arm, image))

	digest := registry.template("pull", ref+":1", "-t", name).OK()
	h.Equal(t, "stdout", engine.Digest(digest), inspectTemplate(t, name).Digest)
	s := space.Create(t, name)
	h.Equal(t, "the command's defaults", s.Sh(`echo "$GREETING|$(id -un)|$PWD"`), "hello there|app|/srv")
	h.Equal(t, "what the whiteouts left", s.Sh("[ ! -e /a ]; [ ! -e /.wh.a ]; ls -A /d"), "new")
	h.Equal(t, "owners, modes and links", s.Sh("stat -c '%n %u:%g %a %h' /owned /setuid"), "/owned 999:999 640 2\n/setuid 0:0 4755 1")
	h.Equal(t, "the file below the link", s.Sh("cat /etc/"+planted), "inside")
	h.Contains(t, s.Sh("/lib/ld-musl-x86_64.so.1 2>&1 | head -n 1"), "musl libc")
	if _, err := os.Lstat("/etc/" + planted); err == nil {
		t.Error("a layer wrote to the host's /etc")
	}

	p := newProject(t, projectFiles{"Dockerfile": "FROM " + ref + ":1\nUSER root\nRUN echo \"$GREETING, $(cat /d/new)\" >made\nCMD [\"cat\", \"made\"]\n"})
	registry.template("build", p.dir, "-t", p.name).OK()
	space.Run(t, "run", p.name).Is(0, "hello there, new\n", "")

	damaged := it.Layer(t, it.Tar(t, it.File("noise", 0o644, randomBytes(4096))))
	registry.Push(t, name+":arm", it.Index(t, arm))
	registry.Push(t, name+":damaged", it.Image(t, "amd64", v1.Config{}, damaged))
	registry.Damage(t, damaged)
	registry.template("pull", ref+":arm", "-t", name).Fails(1, "linux/arm64", "linux/amd64")
	registry.template("pull", ref+":damaged", "-t", name).Fails(1, "is corrupt")
	registry.logins = t.TempDir()
	registry.template("pull", ref+":1", "-t", name).Fails(1, "401", "docker login "+registry.name)
	h.Equal(t, "the tag", inspectTemplate(t, name).Digest, engine.Digest(digest))
}

func TestTemplateWithoutAShellIsImportedExportedAndImportedAgain(t *testing.T) {
	long(t)
	dir, name, greeting := t.TempDir(), unique("imported"), unique("hello")
	saved, exported := filepath.Join(dir, "saved.tar"), filepath.Join(dir, "exported.tar")
	note := it.File("note", 0o640, greeting)
	note.Uid, note.Gid, note.PAXRecords = 999, 999, map[string]string{"SCHILY.xattr.user.origin": "test"}
	image := it.Image(t, "amd64", v1.Config{Entrypoint: []string{"/cat"}, Cmd: []string{"/note"}}, it.Layer(t, it.Tar(t, it.File("cat", 0o755, busybox(t)), note)))
	archive := it.Saved(t, map[string]v1.Image{"bare:1": image})
	h.Check(t, os.WriteFile(saved, archive, 0o600))

	digest := space.Must(t, "template", "import", saved, "-t", name)
	space.Run(t, "run", name).Is(0, greeting, "")
	space.Pipe(t, string(archive[:len(archive)/2]), "template", "import", "-", "-t", name).Fails(1, "cut short")
	h.Equal(t, "the tag", inspectTemplate(t, name).Digest, engine.Digest(digest))

	space.Must(t, "template", "export", name, "-o", exported)
	space.Must(t, "template", "import", exported, "-t", name+":again")
	space.Run(t, "run", name+":again").Is(0, greeting, "")

	space.Must(t, "template", "export", name+":again", "--format", "rootfs", "-o", exported)
	files := tarHeaders(t, exported)
	h.Equal(t, "the number of exported files", len(files), 2)
	got := files["note"]
	h.Equal(t, "the exported file", fmt.Sprintf("%d:%d %o %s", got.Uid, got.Gid, got.Mode, got.PAXRecords["SCHILY.xattr.user.origin"]), "999:999 640 test")
}

// tarHeaders leaves out the folders.
func tarHeaders(t *testing.T, path string) map[string]tar.Header {
	file, err := os.Open(path)
	h.Check(t, err)
	defer file.Close()
	headers, entries := map[string]tar.Header{}, tar.NewReader(file)
	for header, err := entries.Next(); err != io.EOF; header, err = entries.Next() {
		if h.Check(t, err); header.Typeflag != tar.TypeDir {
			headers[filepath.Clean(header.Name)] = *header
		}
	}
	return headers
}
