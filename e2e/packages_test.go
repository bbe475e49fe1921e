//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	h "example.com/space/e2e/internal/harness"
)

// packageMirrors returns where the sandbox's apt and pip read from, and skips the test unless the host reaches both.
func packageMirrors(t *testing.T, s h.Sandbox) (apt, pip string) {
	apt = s.Sh(`sed -n 's/^URIs: //p' /etc/apt/sources.list.d/debian.sources | head -n 1`) + "/dists/stable/InRelease"
	pip = s.Sh(`sed -n 's/^index-url=//p' /etc/xdg/pip/pip.conf`)
	if pip == "" {
		t.Skip("lacks a pip on the host, to name an index")
	}
	pip += "/six/"
	for _, page := range []string{apt, pip} {
		response, err := (&http.Client{Timeout: 20 * time.Second}).Get(strings.Replace(page, "host.space.internal", "127.0.0.1", 1))
		if err != nil {
			t.Skipf("lacks a way to the host's package mirrors: %v", err)
		}
		h.Check(t, response.Body.Close())
	}
	return apt, pip
}

func installPackages(t *testing.T, s h.Sandbox) {
	s.Sh("sudo apt-get update --error-on=any")
	s.Sh("sudo apt-get install --yes hello")
	h.Equal(t, "hello's output", s.Sh("hello"), "Hello, world!")
	s.Sh("pip install six")
	s.Sh("sudo pip install iniconfig")
	s.Sh("python -c 'import six, iniconfig'")
}

func TestPackagesInstallInADefaultSandbox(t *testing.T) {
	long(t)
	s := space.Create(t)
	packageMirrors(t, s)
	installPackages(t, s)
}

func TestPackagesPolicyOnlyReadsMirrors(t *testing.T) {
	long(t)
	s := space.Create(t, "--net", "packages")
	apt, pip := packageMirrors(t, s)
	// The gateway's certificate must outlast a bundle that is made again.
	s.Sh("sudo update-ca-certificates")
	installPackages(t, s)
	for request, reason := range map[string]string{
		"--data x " + apt:        "does not cover this method or path",
		"--data x " + pip:        "does not cover this method or path",
		"http://other.invalid/":  "is not on the allowlist",
		"https://other.invalid/": "is not on the allowlist",
	} {
		h.Contains(t, s.Sh("curl --silent --show-error --write-out 'status %{http_code}' "+request), "status 403", reason)
	}
}
