package provision

import (
	"bytes"
	"context"
	"encoding/pem"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
)

const (
	// Debian's and Alpine's. Every guest gets them, since Env names the bundle.
	bundlePath = "/etc/ssl/certs/ca-certificates.crt"
	anchorsDir = "/usr/local/share/ca-certificates"

	fedoraBundlePath = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
	fedoraAnchorsDir = "/etc/pki/ca-trust/source/anchors"
	// alpineBundlePath is usually a link to bundlePath.
	alpineBundlePath = "/etc/ssl/cert.pem"

	gatewayAnchor    = "space-gateway"
	hostAnchorPrefix = "space-host-"
)

func hostAnchor(certificate []byte) string { return hostAnchorPrefix + digest(certificate)[:16] }

// trust adds the CAs to the guest's bundles, and to the anchors from which its own tools make the bundles again.
// With anchored, the anchors were written earlier. It returns the bundle that Env names.
func (p Provision) trust(ctx context.Context, g *guest, anchored bool) ([]byte, error) {
	fedora, err := g.read(ctx, fedoraBundlePath)
	if err == nil {
		_, _ = p.extend(ctx, g, fedoraBundlePath, fedora, fedoraAnchorsDir, anchored)
	}
	bundle, err := g.read(ctx, bundlePath)
	if missing(err) {
		bundle, err = fedora, nil
	}
	if err == nil {
		bundle, err = p.extend(ctx, g, bundlePath, bundle, anchorsDir, anchored)
	}
	if alpine, readErr := g.read(ctx, alpineBundlePath); readErr == nil {
		_, _ = p.extend(ctx, g, alpineBundlePath, alpine, "", anchored)
	}
	return bundle, err
}

// extend returns the bundle as it is afterwards.
func (p Provision) extend(ctx context.Context, g *guest, file string, bundle []byte, anchors string, anchored bool) ([]byte, error) {
	extended := bundle
	if added := missingFrom(bundle, p.GatewayCA+p.HostCAs); len(added) > 0 {
		extended, anchored = slices.Concat(bundle, []byte("\n"), bytes.Join(added, nil)), false
		if err := g.write(ctx, asRoot(file), extended); err != nil {
			return nil, err
		}
	}
	if anchors == "" || anchored {
		return extended, nil
	}
	// A file for each certificate, since Java's hook reads only the first of several.
	var files, links []entry
	add := func(name string, certificate []byte) {
		files = append(files, entry{name: name + ".crt", content: certificate})
		links = append(links, entry{name: name + ".pem", linkTo: path.Join(anchors, name+".crt")})
	}
	add(gatewayAnchor, []byte(p.GatewayCA))
	for _, certificate := range missingFrom(bundle, p.HostCAs) {
		add(hostAnchor(certificate), certificate)
	}
	err := g.writeAll(ctx, anchors, files)
	if err == nil && anchors == anchorsDir {
		// Debian's Java, when it is installed, follows the links that update-ca-certificates would have made.
		_ = g.writeAll(ctx, path.Dir(bundlePath), links)
	}
	return extended, err
}

// missingFrom returns, in PEM, those of the wanted certificates that the bundle does not have.
func missingFrom(bundle []byte, wanted string) (certificates [][]byte) {
	known := map[string]bool{}
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		known[string(block.Bytes)] = true
	}
	for block, rest := pem.Decode([]byte(wanted)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && !known[string(block.Bytes)] {
			known[string(block.Bytes)], certificates = true, append(certificates, pem.EncodeToMemory(block))
		}
	}
	return certificates
}

// trustInJava adds the gateway's CA to the installed JDKs. A distribution's JDK that is installed later reads the
// anchors.
func (p Provision) trustInJava(ctx context.Context, g *guest) {
	const maxEntries, maxHomes, keytoolTimeout = 64, 3, 30 * time.Second
	var homes []string
	for _, parent := range []string{"/usr/lib/jvm", "/opt/java", "/usr/java", "/usr/local", "/opt"} {
		onlyJava := parent != "/usr/local" && parent != "/opt"
		for _, found := range g.list(ctx, parent, maxEntries) {
			if found.Type == engine.FileDirectory && (onlyJava || strings.Contains(found.Name, "jdk")) {
				homes = append(homes, path.Join(parent, found.Name))
			}
		}
	}
	served := 0
	for _, home := range homes {
		for _, store := range []string{home + "/lib/security/cacerts", home + "/jre/lib/security/cacerts"} {
			if _, err := g.stat(ctx, store); err == nil && served < maxHomes {
				served++
				g.runAs(ctx, "0", keytoolTimeout, home+"/bin/keytool", "-J-XX:TieredStopAtLevel=1", "-importcert", "-noprompt", "-keystore", store,
					"-storepass", "changeit", "-alias", "space-gateway-"+digest([]byte(p.GatewayCA))[:8],
					"-file", anchorsDir+"/"+gatewayAnchor+".crt")
			}
		}
	}
}
