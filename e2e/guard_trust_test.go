//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/mocknet"
)

// intercepted returns a site that the guest reaches with the gateway's certificate, as under any allowlist.
func (g *guard) intercepted(t *testing.T) *mocknet.Site {
	t.Helper()
	site := g.net.Site("trusted")
	g.allow(t, site.Name)
	return site
}

func (g *guard) strictTLS(t *testing.T) {
	site := g.intercepted(t)
	issuer := g.root(t, `openssl s_client -connect "$1:443" </dev/null 2>/dev/null >/tmp/leaf.pem
openssl verify -x509_strict -purpose sslserver -verify_hostname "$1" /tmp/leaf.pem
openssl x509 -in /tmp/leaf.pem -noout -issuer`, site.Name).OK()
	h.Contains(t, issuer, "leaf.pem: OK", "issuer=")
	h.Equal(t, "the certificate is the site's own", strings.Contains(issuer, mocknet.Issuer), false)
	g.greets(t, site, `python3 -c "$1" "$2"`, `
import socket, ssl, sys
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
s = context.wrap_socket(socket.create_connection((sys.argv[1], 443)), server_hostname=sys.argv[1])
s.sendall(f"GET / HTTP/1.0\r\nHost: {sys.argv[1]}\r\n\r\n".encode())
print(s.makefile().read())`, site.Name)
}

func (g *guard) pip(t *testing.T) {
	site := g.intercepted(t)
	site.ServeWheel(t)
	g.greets(t, site, `pip install --quiet --disable-pip-version-check --retries 0 --target /tmp/wheel --index-url "$1/simple" greeting
cat /tmp/wheel/greeting.txt`, site.URL())
}

// hostProgram returns a program's real path, or skips the test.
func hostProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("needs %s on the host", name)
	}
	path, err = filepath.EvalSymlinks(path)
	h.Check(t, err)
	return path
}

// copyIn copies a file or folder of the host into the sandbox. It skips the test if the probe then fails, since the
// host's programs may need libraries that the guest lacks.
func (g *guard) copyIn(t *testing.T, source, destination, probe string) {
	t.Helper()
	g.Must(t, "cp", source, g.box.ID+":"+destination)
	if result := g.root(t, probe); result.Code != 0 {
		t.Skipf("needs a %s that runs in the guest: %s", filepath.Base(source), result)
	}
}

func writeSource(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	h.Check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (g *guard) goClient(t *testing.T) {
	source := writeSource(t, "fetch.go", `package main
import ("io"; "log"; "net/http"; "os")
func main() {
	reply, err := http.Get(os.Args[1])
	if err != nil { log.Fatal(err) }
	io.Copy(os.Stdout, reply.Body)
}`)
	program := strings.TrimSuffix(source, ".go")
	t.Setenv("CGO_ENABLED", "0")
	h.Run(t, hostProgram(t, "go"), "build", "-trimpath", "-ldflags=-s -w", "-o", program, source).OK()
	g.Must(t, "cp", program, g.box.ID+":/tmp/fetch")
	site := g.intercepted(t)
	g.greets(t, site, "/tmp/fetch "+site.URL())
}

func (g *guard) node(t *testing.T) {
	g.copyIn(t, hostProgram(t, "node"), "/tmp/node", "/tmp/node -e fetch")
	t.Run("fetch", func(t *testing.T) {
		site := g.intercepted(t)
		g.greets(t, site, `/tmp/node -e 'fetch(process.argv[1]).then(reply => reply.text()).then(console.log)' `+site.URL())
	})
	t.Run("npm", func(t *testing.T) {
		npm := hostProgram(t, "npm")
		if filepath.Base(npm) != "npm-cli.js" {
			t.Skipf("needs an npm that is a link to npm-cli.js, and %s is not", npm)
		}
		g.copyIn(t, filepath.Dir(filepath.Dir(npm)), "/tmp/npm", "/tmp/node /tmp/npm/bin/npm-cli.js --version")
		site := g.intercepted(t)
		site.Serve("/greeting", "application/json", `{"name": "greeting", "dist-tags": {"latest": "1.0.0"},
			"versions": {"1.0.0": {"name": "greeting", "version": "1.0.0", "description": "`+site.Greeting()+`"}}}`)
		g.greets(t, site, "/tmp/node /tmp/npm/bin/npm-cli.js view greeting description --fetch-retries 0 --no-update-notifier --registry "+site.URL())
	})
}

func (g *guard) java(t *testing.T) {
	javac := hostProgram(t, "javac")
	source := writeSource(t, "Fetch.java", `class Fetch {
	public static void main(String[] args) throws Exception { java.net.URI.create(args[0]).toURL().openStream().transferTo(System.out); }
}`)
	runtime, jlink := filepath.Join(t.TempDir(), "java"), hostProgram(t, filepath.Join(filepath.Dir(javac), "jlink"))
	if result := h.Run(t, jlink, "--add-modules", "java.base,jdk.crypto.ec", "--strip-java-debug-attributes", "--output", runtime); result.Code != 0 {
		t.Skipf("needs a JDK from which jlink can make a runtime: %s", result)
	}
	h.Run(t, javac, "-d", runtime, source).OK()
	g.copyIn(t, runtime, "/tmp/java", "/tmp/java/bin/java -Xint -version")
	site := g.intercepted(t)
	g.greets(t, site, "/tmp/java/bin/java -Xint -cp /tmp/java Fetch "+site.URL())
	// With its password, as a distribution's hook opens it, the store's checksum is verified too.
	g.root(t, "/tmp/java/bin/keytool -J-Xint -list -keystore /etc/ssl/certs/java/cacerts -storepass changeit -alias none | grep 'does not exist'").OK()
}
