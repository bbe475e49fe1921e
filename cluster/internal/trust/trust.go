// Package trust makes the files through which programs on this host trust the CA of the engine's listeners.
package trust

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/space/cluster/internal/home"
	"example.com/space/engine/lib/textfile"
)

const (
	fetchTimeout = 20 * time.Second
	maxCABytes   = 16 << 10
)

// systemRoots lists where Linux distributions keep their root certificates.
var systemRoots = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
}

// Fetch returns a listener's CA as PEM. Nothing proves who answers, so it refuses one that could vouch for another host.
func Fetch(ctx context.Context, listener string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, listener+"/ca.pem", nil)
	if err != nil {
		return nil, err
	}
	response, err := new(http.Transport{DisableKeepAlives: true}).RoundTrip(request) // no proxy and no redirect
	if err != nil {
		return nil, fmt.Errorf("the E2B listener at %s does not answer (%w): start the engine with `space up`", listener, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxCABytes))
	if block, _ := pem.Decode(text); err == nil && block != nil {
		if ca, err := x509.ParseCertificate(block.Bytes); err == nil && onlyLocal(ca) {
			return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw}), nil
		}
	}
	return nil, fmt.Errorf("%s returned no CA that is limited to localhost, so nothing was trusted: "+
		"check the address with `space status`", listener)
}

func onlyLocal(ca *x509.Certificate) bool {
	wider := func(network *net.IPNet) bool {
		ones, bits := network.Mask.Size()
		return !network.IP.IsLoopback() || ones < 8 || bits > 32 && ones < bits
	}
	return ca.PermittedDNSDomainsCritical && slices.Equal(ca.PermittedDNSDomains, []string{"localhost"}) &&
		len(ca.PermittedIPRanges) > 0 && !slices.ContainsFunc(ca.PermittedIPRanges, wider)
}

// Variables returns the variables that add a CA to what programs trust now. It keeps their files in dir.
func Variables(user home.User, dir string, ca []byte) (map[string]string, error) {
	general, err := rootsIn("SSL_CERT_FILE", nil)
	for _, path := range systemRoots {
		if len(general) == 0 {
			general, _ = os.ReadFile(path)
		}
	}
	if err != nil || len(general) == 0 {
		return nil, cmp.Or(err, errors.New("this host's root certificates were not found: "+
			"install ca-certificates, or name them in SSL_CERT_FILE"))
	}
	variables := map[string]string{}
	// Node adds its file to its own roots. The others replace theirs.
	for name, fallback := range map[string][]byte{"SSL_CERT_FILE": general, "REQUESTS_CA_BUNDLE": general,
		"CURL_CA_BUNDLE": general, "NODE_EXTRA_CA_CERTS": nil} {
		bundle, err := rootsIn(name, fallback)
		if err != nil {
			return nil, err
		}
		if !bytes.Contains(bundle, ca) {
			bundle = slices.Concat(bundle, []byte("\n"), ca)
		}
		if variables[name], err = Publish(user, dir, bundle); err != nil {
			return nil, err
		}
	}
	return variables, nil
}

// Publish writes certificates to dir, and returns the path. The file is named by its content, so that a file that some
// shell's variables refer to never changes.
func Publish(user home.User, dir string, certificates []byte) (string, error) {
	sum := sha256.Sum256(certificates)
	path := filepath.Join(dir, fmt.Sprintf("%x.pem", sum[:8]))
	if err := user.Publish(path, certificates); err != nil {
		return "", fmt.Errorf("write the bundle of certificates: %w: set SPACE_CACHE to a folder of your own", err)
	}
	return path, nil
}

func rootsIn(variable string, fallback []byte) ([]byte, error) {
	data, err := os.ReadFile(os.Getenv(variable))
	if errors.Is(err, fs.ErrNotExist) {
		return fallback, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w: set it to a file of certificates, or unset it", variable, err)
	}
	return []byte(textfile.DecodeAny(data)), nil
}
