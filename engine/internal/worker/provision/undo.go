package provision

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"path"
	"strings"

	"example.com/space/engine/internal/guestapi"
)

// maxCertificates is several times the entries of a distribution's folder of CAs.
const maxCertificates = 2048

// Undo removes the CAs and mirrors that any engine applied from an image, before it is exported. It keeps the settings
// files that were edited since, and does not change a JDK's own list of CAs.
func Undo(ctx context.Context, client *guestapi.Client) error {
	g := &guest{client: client}
	var last record
	if recorded, _ := g.read(ctx, recordPath); json.Unmarshal(recorded, &last) != nil {
		return g.lost
	}
	g.removeCAs(ctx)
	g.removeUnchanged(ctx, javaStorePath, last.JavaStore)
	for file, written := range last.Files {
		g.removeUnchanged(ctx, file, written)
	}
	g.editPAM(ctx, func(rules string) string { return strings.Replace(rules, pamLines, "", 1) })
	g.repointApt(ctx, g.aptSources(ctx), last.Debian, last.OwnDebian)
	g.remove(ctx, recordPath)
	g.remove(ctx, path.Dir(recordPath))
	return g.lost
}

func (g *guest) removeUnchanged(ctx context.Context, file, writtenDigest string) {
	if writtenDigest != "" && g.mayReplace(ctx, file, writtenDigest) {
		g.remove(ctx, file)
	}
}

func isOurAnchor(file string) bool {
	name := path.Base(file)
	return strings.HasPrefix(name, gatewayAnchor+".") || strings.HasPrefix(name, hostAnchorPrefix)
}

// removeCAs removes the anchors, the links to them, and their certificates from the bundles.
func (g *guest) removeCAs(ctx context.Context) {
	var certificates [][]byte
	for _, dir := range []string{anchorsDir, fedoraAnchorsDir, path.Dir(bundlePath)} {
		for _, found := range g.list(ctx, dir, maxCertificates) {
			if !isOurAnchor(found.Name) && !isOurAnchor(found.LinkTarget) {
				continue
			}
			file := path.Join(dir, found.Name)
			content, _ := g.read(ctx, file)
			if block, _ := pem.Decode(content); block != nil && len(block.Bytes) < 16<<10 {
				certificates = append(certificates, pem.EncodeToMemory(block))
			}
			g.remove(ctx, file)
		}
	}
	for _, file := range []string{fedoraBundlePath, bundlePath, alpineBundlePath} {
		bundle, err := g.read(ctx, file)
		kept := bundle
		for _, certificate := range certificates {
			kept = bytes.ReplaceAll(kept, certificate, nil)
		}
		switch {
		case err != nil || len(kept) == len(bundle):
		case len(bytes.TrimSpace(kept)) == 0:
			g.remove(ctx, file)
		default:
			_ = g.write(ctx, asRoot(file), kept)
		}
	}
}
