package pki

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// checkTrust asks Go and OpenSSL whether a client that trusts the CA takes a certificate for a host.
func checkTrust(t *testing.T, ca *Authority, issued *tls.Certificate, host string, want bool) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.PEM())
	if _, err := must(x509.ParseCertificate(issued.Certificate[0])).Verify(x509.VerifyOptions{DNSName: host, Roots: roots}); (err == nil) != want {
		t.Errorf("Go, on %s: %v", host, err)
	}
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Log("openssl is not installed")
		return
	}
	root, leaf, check := filepath.Join(t.TempDir(), "ca"), filepath.Join(t.TempDir(), "leaf"), "-verify_hostname"
	if err := errors.Join(os.WriteFile(root, ca.PEM(), 0o600), os.WriteFile(leaf, []byte(encodeCertificate(issued.Certificate[0])), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := netip.ParseAddr(host); err == nil {
		check = "-verify_ip"
	}
	output, err := exec.Command("openssl", "verify", "-x509_strict", "-purpose", "sslserver", check, host, "-CAfile", root, leaf).CombinedOutput()
	if (err == nil) != want {
		t.Errorf("OpenSSL, on %s: %v\n%s", host, err, output)
	}
}

func TestCertificatesPassStrictChecks(t *testing.T) {
	ca := must(Load(must(NewCA("test"))))
	for _, host := range []string{"a.test", "203.0.113.7"} {
		checkTrust(t, ca, must(ca.Issue(host)), host, true)
	}
	pair := must(ca.IssueComponent("api.test", "alias"))
	checkTrust(t, ca, new(must(tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key)))), "alias", true)
}

func TestCertificatesAreCachedWithinABound(t *testing.T) {
	ca := must(Load(must(NewCA("test"))))
	for i := range maxCached + 1 {
		name := fmt.Sprintf("n%d.test", i)
		if first := must(ca.Issue(name)); must(ca.Issue(name)) != first || len(ca.cached) > maxCached {
			t.Fatalf("%s was not reused, or %d are cached", name, len(ca.cached))
		}
	}
}

func TestCopiesOfOneEngineAgreeOnTheListenerCA(t *testing.T) {
	node := netip.MustParseAddr("203.0.113.7")
	first := must(NewListenerCA([]byte("one"), node))
	if !bytes.Equal(first.PEM(), must(NewListenerCA([]byte("one"), node)).PEM()) {
		t.Error("one key gave two CAs")
	}
	for _, other := range []*ListenerCA{must(NewListenerCA([]byte("two"), node)), must(NewListenerCA([]byte("one"), node.Next()))} {
		if other.ca.Leaf.Subject.String() == first.ca.Leaf.Subject.String() {
			t.Errorf("two CAs are named %s", first.ca.Leaf.Subject)
		}
	}
}

// Users' bundles hold this CA, so an upgrade must not change it.
func TestTheLocalhostCAIsStable(t *testing.T) {
	const want = "f65f3f032be3a27d39e04d32d4b33dfa78f01841118a511cca3f8cc400502b25"
	if got := fmt.Sprintf("%x", sha256.Sum256(must(NewListenerCA([]byte("one"), netip.Addr{})).PEM())); got != want {
		t.Errorf("its hash is %s", got)
	}
}

func TestTheListenerCAVouchesForLocalhostAndItsNodeAlone(t *testing.T) {
	for _, node := range []netip.Addr{{}, netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("2001:db8::7")} {
		ca := must(NewListenerCA([]byte("secret"), node))
		// Whoever has the key can issue these.
		for _, host := range []string{"example.test", "notlocalhost", "203.0.113.8", "10.0.0.1", "2001:db8::8"} {
			checkTrust(t, ca.Authority, must(ca.Issue(host)), host, false)
		}
		served := map[string]string{"localhost": "localhost", "127.0.0.1": "", "8000-abc.localhost": "8000-ABC.localhost"}
		if node.IsValid() {
			served[node.String()] = ""
		}
		for host, serverName := range served {
			checkTrust(t, ca.Authority, must(ca.certificate(&tls.ClientHelloInfo{ServerName: serverName})), host, true)
		}
	}
}
