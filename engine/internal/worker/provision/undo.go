package provision

import (
	"bytes"
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"example.com/space/engine/internal/guestapi"
)

// maxCertificates is several times the entries of a distribution's folder of CAs.
const maxCertificates = 2048

// largestBundle bounds the work that a guest's bundle can cause.
const largestBundle = 2 << 20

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
	journal, _ := g.read(ctx, foldersPath)
	folders := append(strings.FieldsFunc(string(journal), func(r rune) bool { return r == '\n' }), path.Dir(recordPath))
	slices.SortFunc(folders, func(a, b string) int { return len(b) - len(a) }) // each before its parent
	g.remove(ctx, append([]string{recordPath, foldersPath}, folders...)...)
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
	var files []string
	anchors := map[string]bool{}
	for _, dir := range []string{anchorsDir, fedoraAnchorsDir, path.Dir(bundlePath)} {
		for _, found := range g.list(ctx, dir, maxCertificates) {
			if !isOurAnchor(found.Name) && !isOurAnchor(found.LinkTarget) {
				continue
			}
			name := strings.TrimSuffix(found.Name, ".crt")
			if name == gatewayAnchor {
				content, _ := g.read(ctx, path.Join(dir, found.Name))
				name = hostAnchor(bytes.Join(missingFrom(nil, string(content)), nil))
			}
			files, anchors[name] = append(files, path.Join(dir, found.Name)), true
		}
	}
	g.remove(ctx, files...)
	for _, file := range []string{fedoraBundlePath, bundlePath, alpineBundlePath} {
		bundle, err := g.read(ctx, file)
		kept := bundle
		for _, certificate := range missingFrom(nil, string(bundle[:min(len(bundle), largestBundle)])) {
			if anchors[hostAnchor(certificate)] {
				kept = bytes.ReplaceAll(kept, certificate, nil)
			}
		}
		switch {
		case err != nil || len(kept) == len(bundle):
		case len(bytes.TrimSpace(kept)) == 0:
			g.remove(ctx, file)
		default:
			_ = g.write(ctx, asRoot(file), append(bytes.TrimRight(kept, "\n"), '\n'))
		}
	}
}
