package provision

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/lib/nssdb"
)

// nssFolder is the database that Chromium and other users of NSS share, in a home.
const nssFolder = ".pki/nssdb"

// trustInBrowsers adds the CAs to the stores that ignore the system's bundle. An image seldom has NSS's own tool when it
// is provisioned, so the database is written here.
func (p Provision) trustInBrowsers(ctx context.Context, files *settingsFiles, homes []home) error {
	anchors := map[string][]byte{path.Join(anchorsDir, gatewayAnchor+".crt"): []byte(p.GatewayCA)}
	present := files.list(ctx, anchorsDir, maxCertificates)
	for _, certificate := range missingFrom(nil, p.HostCAs) {
		name := hostAnchor(certificate) + ".crt"
		if slices.ContainsFunc(present, func(file engine.FileInfo) bool { return file.Name == name }) {
			anchors[path.Join(anchorsDir, name)] = certificate
		}
	}
	names, bundle := slices.Sorted(maps.Keys(anchors)), ""
	for _, name := range names {
		bundle += string(anchors[name])
	}
	database, err := nssDatabases.get(bundle)
	if err != nil {
		return fmt.Errorf("make the certificate database for browsers: %w", err)
	}
	for _, home := range append(homes, home(asRoot("/etc/skel"))) {
		if !files.offerWithMode(ctx, home.file(nssFolder+"/cert9.db"), database, 0o600) && files.hasCertutil(ctx) {
			const timeout = 30 * time.Second
			files.runAs(ctx, home.User, timeout, "certutil", "-A", "-d", "sql:"+home.file(nssFolder).Path, "-t", "C,,",
				"-n", "space-"+digest([]byte(p.GatewayCA))[:16], "-i", path.Join(anchorsDir, gatewayAnchor+".crt"))
		}
	}
	// Firefox has a database in each profile.
	install, _ := json.Marshal(names) // strings always encode
	files.offer(ctx, asRoot("/etc/firefox/policies/policies.json"), `{"policies":{"Certificates":{"Install":`+string(install)+"}}}\n")
	return nil
}

func (g *guest) hasCertutil(ctx context.Context) bool {
	_, err := g.stat(ctx, "/usr/bin/certutil")
	return err == nil
}

// nssDatabases remembers the last database, since most guests get the same.
var nssDatabases lastDatabase

type lastDatabase struct {
	mu              sync.Mutex
	bundle, content string
}

func (l *lastDatabase) get(bundle string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.content == "" || l.bundle != bundle {
		content, err := nssdb.Trusting(bundle)
		if err != nil {
			return "", err
		}
		l.bundle, l.content = bundle, string(content)
	}
	return l.content, nil
}
