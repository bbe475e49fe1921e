package authority

import (
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func generate(t *testing.T) (*Authority, string) {
	certificate, key, err := Generate()
	a, loadErr := Load(certificate, key)
	if err := errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	return a, certificate
}

func TestCertificatesPassOpenSSLsStrictCheck(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("openssl is not installed")
	}
	a, certificate := generate(t)
	ca, leaf := filepath.Join(t.TempDir(), "ca"), filepath.Join(t.TempDir(), "leaf")
	for host, check := range map[string]string{"a.test": "-verify_hostname", "203.0.113.7": "-verify_ip"} {
		issued, err := a.Issue(host)
		if err != nil {
			t.Fatal(err)
		}
		encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issued.Certificate[0]})
		if err := errors.Join(os.WriteFile(ca, []byte(certificate), 0o600), os.WriteFile(leaf, encoded, 0o600)); err != nil {
			t.Fatal(err)
		}
		if output, err := exec.Command("openssl", "verify", "-x509_strict", "-purpose", "sslserver", check, host, "-CAfile", ca, leaf).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", host, err, output)
		}
	}
}

func TestCertificatesAreKeptWithinABound(t *testing.T) {
	a, _ := generate(t)
	for i := range keptLeaves + 1 {
		first, err := a.Issue(fmt.Sprintf("n%d.test", i))
		if again, _ := a.Issue(fmt.Sprintf("n%d.test", i)); err != nil || again != first || len(a.leaves) > keptLeaves {
			t.Fatalf("%d are kept, and reuse is %v: %v", len(a.leaves), again == first, err)
		}
	}
}
