//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	it "example.com/space/e2e/imagetest"
	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// withCurl gives a container the sandbox's programs, but none of its CA certificates.
const withCurl = "--volume /usr:/usr:ro"

func busyboxImage(t *testing.T) v1.Image {
	entries := []it.Entry{it.Dir("bin"), it.File("bin/busybox", 0o755, busybox(t)), it.Symlink("lib", "usr/lib"), it.Symlink("lib64", "usr/lib64")}
	for _, command := range strings.Fields("sh cat grep httpd sleep wget") {
		entries = append(entries, it.Symlink("bin/"+command, "busybox"))
	}
	return it.Image(t, "amd64", v1.Config{Env: []string{"PATH=/bin:/usr/bin"}}, it.Layer(t, it.Tar(t, entries...)))
}

// silentService takes requests on loopback, and never answers.
func silentService(t *testing.T) (port string, asked <-chan struct{}) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	h.Check(t, err)
	requests := make(chan struct{}, 1)
	server := &http.Server{ReadHeaderTimeout: h.Patience, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests <- struct{}{}
		<-r.Context().Done()
	})}
	go server.Serve(listener) //nolint:errcheck // it ends with the test
	t.Cleanup(func() { h.Check(t, server.Close()) })
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port), requests
}

// forwardedPage fetches a path from a sandbox's port through `space forward`.
func forwardedPage(t *testing.T, box h.Sandbox, port, path string) string {
	t.Helper()
	forward := h.Start(t, space.Command("forward", box.ID, "0:"+port))
	forward.Expect(":" + port + "\n")
	response, err := (&http.Client{Timeout: h.Patience}).Get("http://" + strings.Fields(forward.Printed())[0] + path)
	h.Check(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	h.Check(t, err)
	return strings.TrimSpace(string(page))
}

func TestStockDockerRunsContainers(t *testing.T) {
	h.Direct(t)
	needsMirrors(t)
	t.Parallel()
	registry := it.StartRegistry(t, "127.0.0.1")
	registry.Push(t, "busybox:1", busyboxImage(t))
	registryName := strings.Replace(registry.Host, "127.0.0.1", engine.HostName, 1)
	mockPort, _ := hostService(t)
	silentPort, asked := silentService(t)
	mock, silent := engine.HostName+":"+mockPort, engine.HostName+":"+silentPort

	h.Contains(t, slowly(t, "run", "docker", "--", "docker", "info"), "Storage Driver: overlay2", "Cgroup Version: 2", "buildx:", "compose:")
	box := space.Create(t, "docker", "--allow", registryName, "--allow", mock, "--allow", silent)
	box.Sh(`sudo sed -i '1a "insecure-registries": ["` + registryName + `"],' /etc/docker/daemon.json; sudo pkill -HUP dockerd`)
	box.Await("docker info | grep -q " + registryName)
	box.Sh(fmt.Sprintf("echo %s | docker login -u %s --password-stdin %s", registry.Password, registry.Username, registryName))
	box.Sh(fmt.Sprintf("docker pull %[1]s/busybox:1; docker tag %[1]s/busybox:1 tools", registryName))

	// A refusal that came over TLS shows that the gateway's certificate was accepted.
	h.Contains(t, box.Sh("! docker pull registry.invalid/image 2>&1"), "is not on the allowlist")
	h.Contains(t, box.Sh("docker run --rm "+withCurl+" tools sh -c 'wget -qO- http://"+mock+"; curl -sS https://denied.invalid/'"),
		"the host", "is not on the allowlist")
	h.Contains(t, box.Sh("! docker run --rm -e SPACE_TRUST=0 "+withCurl+" tools curl -sS https://denied.invalid/ 2>&1"), "certificate")
	var decisions []string
	for _, d := range jsonLines[engine.NetworkDecision](t, box.Do("net log", "--json")) {
		decisions = append(decisions, fmt.Sprintf("%s %s:%d", d.Action, d.Host, d.Port))
	}
	for _, want := range []string{"allow " + mock, "deny denied.invalid:443", "deny registry.invalid:443"} {
		if !slices.Contains(decisions, want) {
			t.Errorf("the network log lacks %q: %q", want, decisions)
		}
	}

	box.Sh(`mkdir app; cd app
cat >Dockerfile <<'END'
FROM tools
WORKDIR /srv
RUN wget -qO page http://` + mock + ` && grep -q CERTIFICATE "$SSL_CERT_FILE"
CMD ["httpd", "-f"]
END
cat >compose.yaml <<'END'
services:
  web: {image: web, container_name: web, ports: ["8080:80"], mem_limit: 64m, restart: always, volumes: ["/usr:/usr:ro"]}
END
docker build -t web .
docker compose up --detach`)
	box.Await("curl -fs localhost:8080/page")
	h.Equal(t, "the published port's page", forwardedPage(t, box, "8080", "/page"), "the host")
	h.Equal(t, "the pages of a container and of the host, by name",
		box.Sh("docker run --rm --network app_default tools wget -qO- http://web/page http://"+mock), "the hostthe host")
	h.Contains(t, box.Sh("docker exec web curl -sS https://denied.invalid/"), "is not on the allowlist")
	h.Equal(t, "variables in the image", box.Sh("docker image inspect -f '{{.Config.Env}}' web"), "[PATH=/bin:/usr/bin]")
	h.Equal(t, "the limit of its cgroup, below the one that is frozen", box.Sh("cat /sys/fs/cgroup/user/docker/$(docker inspect -f '{{.Id}}' web)/memory.max"), "67108864")

	box.Sh("docker exec web sh -c 'echo remembered >/dev/shm/mark'; docker run -d --name waiter " + withCurl + " tools curl -sS http://" + silent)
	h.Eventually(t, "the waiter's request arrives", func() bool { return len(asked) > 0 })
	box.Do("suspend")
	const curlLostItsConnection = "56"
	h.Equal(t, "the waiter's exit code", box.Sh("docker wait waiter"), curlLostItsConnection)
	for _, each := range append(box.Fork(), box) {
		h.Equal(t, "the container's memory and network", each.Sh("docker exec web sh -c 'cat /dev/shm/mark; wget -qO- http://"+mock+"'"), "remembered\nthe host")
		h.Equal(t, "the published port's page", forwardedPage(t, each, "8080", "/page"), "the host")
	}

	box.Do("restart")
	box.Await("curl -fs localhost:8080/page")
}
