// Package provision prepares a guest's ordinary tools for the gateway, so that they need no set-up.
package provision

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/workerapi"
)

const (
	bundlePath = "/etc/ssl/certs/ca-certificates.crt"
	// anchorPath is where update-ca-certificates finds the gateway's certificate again.
	anchorPath  = "/usr/local/share/ca-certificates/space-gateway.crt"
	largestFile = 8 << 20
)

// Provision is all that a guest is told of the engine's settings. It holds no key and no credential.
type Provision struct {
	GatewayCA, HostCAs string
	Mirrors            []engine.Mirror
}

// For takes from the settings what a guest may see.
func For(egress workerapi.Egress) Provision {
	return Provision{GatewayCA: egress.CACertificate, HostCAs: egress.CABundle, Mirrors: egress.Mirrors}
}

// Digest changes when Apply would do something else.
func (p Provision) Digest() string {
	encoded, _ := json.Marshal(p) // strings always encode
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// Env is the variables that lie beneath the template's own. They are for tools that bring their own list of CAs.
func (p Provision) Env() map[string]string {
	env := map[string]string{}
	for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"} {
		env[name] = bundlePath
	}
	return env
}

// Apply changes the guest's files. It can be repeated.
func (p Provision) Apply(ctx context.Context, guest *guestapi.Client) error {
	bundle, err := readFile(ctx, guest, bundlePath)
	if err != nil {
		return err
	}
	if err := writeFile(ctx, guest, bundlePath, withCertificates(bundle, []byte(p.GatewayCA+p.HostCAs))); err != nil {
		return err
	}
	return writeFile(ctx, guest, anchorPath, []byte(p.GatewayCA))
}

func withCertificates(bundle, more []byte) []byte {
	known := map[string]bool{}
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		known[string(block.Bytes)] = true
	}
	for block, rest := pem.Decode(more); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && !known[string(block.Bytes)] {
			known[string(block.Bytes)], bundle = true, append(append(bundle, '\n'), pem.EncodeToMemory(block)...)
		}
	}
	return bundle
}

// readFile takes a missing file for an empty one.
func readFile(ctx context.Context, guest *guestapi.Client, path string) ([]byte, error) {
	file, err := guest.ReadFile(ctx, guestapi.FileTarget{Path: path, User: "0"})
	if engine.CodeOf(err) == engine.CodeNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, largestFile))
}

func writeFile(ctx context.Context, guest *guestapi.Client, path string, content []byte) error {
	_, err := guest.WriteFile(ctx, guestapi.FileTarget{Path: path, User: "0"}, 0o644, bytes.NewReader(content))
	return err
}
