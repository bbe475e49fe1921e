// Package provision writes the gateway's CA and the host's package mirrors into a guest, so that its ordinary tools
// work without set-up. A record in the guest lists what was written.
package provision

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/workerapi"
)

const (
	// revision must rise when Apply changes, so that guests that were provisioned earlier are provisioned again.
	revision   = "3"
	recordPath = "/var/lib/space/provision.json"
	// foldersPath lists the folders that provisioning has made.
	foldersPath = "/var/lib/space/folders"
)

// Provision is the part of the engine's settings that a guest gets. It holds no key and no credential.
type Provision struct {
	GatewayCA, HostCAs string
	Mirrors            []engine.Mirror
}

// For takes from the settings what a guest may see.
func For(egress workerapi.Egress) Provision {
	return Provision{GatewayCA: egress.CACertificate, HostCAs: egress.CABundle, Mirrors: egress.Mirrors}
}

// Digest changes whenever Apply would write something different.
func (p Provision) Digest() string {
	encoded, _ := json.Marshal(p) // strings always encode
	return digest(append(encoded, revision...))
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Env returns default variables, which the template's own override. They are for tools that ship their own list of CAs,
// and for those that read a mirror from no file.
func (p Provision) Env() map[string]string {
	env := map[string]string{"JAVA_TOOL_OPTIONS": "-Djavax.net.ssl.trustStore=" + javaStorePath, "DENO_TLS_CA_STORE": "system"}
	for name, use := range map[string]engine.MirrorUse{"COREPACK_NPM_REGISTRY": engine.MirrorNPM, "PIPENV_PYPI_MIRROR": engine.MirrorPip} {
		if mirrors := p.locations(use); len(mirrors) > 0 {
			env[name] = mirrors[0]
		}
	}
	for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE",
		"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"} {
		env[name] = bundlePath
	}
	return env
}

// record is stored in the guest, to tell the files that Apply wrote from those of the image or the user. The guest can
// change it, so it only ever affects the guest's own files.
type record struct {
	Digest string `json:"digest"`
	// Stage is the digest of what was applied while the image was being built. Later steps may have added tools and users.
	Stage string `json:"stage,omitempty"`
	// Files has the digest of each settings file as it was written.
	Files map[string]string `json:"files"`
	// Debian has the mirror that apt was pointed at, for each archive.
	Debian map[engine.MirrorUse]string `json:"debian"`
	// OwnDebian has the servers that the image named before that, for Undo.
	OwnDebian map[engine.MirrorUse]string `json:"own_debian,omitempty"`
	// JavaStore is the digest of Java's list of CAs as it was written.
	JavaStore string `json:"java_store"`
	// JavaSource is the digest of the bundle that it was made from.
	JavaSource string `json:"java_source,omitempty"`
}

// Apply changes the guest's files. A guest that is up to date costs one call.
func (p Provision) Apply(ctx context.Context, client *guestapi.Client) error {
	return p.apply(ctx, client, p.Digest())
}

// ApplyToStage provisions an image that is still being built. It does not mark the image as up to date, so that the
// next Apply covers the users and tools that later steps add.
func (p Provision) ApplyToStage(ctx context.Context, client *guestapi.Client) error {
	return p.apply(ctx, client, "")
}

func (p Provision) apply(ctx context.Context, client *guestapi.Client, recordAs string) error {
	g := &guest{client: client}
	var last record
	if recorded, _ := g.read(ctx, recordPath); json.Unmarshal(recorded, &last) == nil && last.Digest == p.Digest() {
		return nil
	}
	bundle, err := p.trust(ctx, g, last.Stage == p.Digest())
	if err != nil {
		return err
	}
	p.trustInJava(ctx, g)
	accounts, _ := g.read(ctx, "/etc/passwd")
	files, homes := &settingsFiles{guest: g, last: last.Files, written: map[string]string{}}, homesIn(accounts)
	hookSessions(ctx, files)
	p.configureTools(ctx, files, homes, recordAs != "")
	if err := p.trustInBrowsers(ctx, files, homes); err != nil {
		return err
	}
	sources := g.aptSources(ctx)
	next := record{
		Digest: recordAs, Stage: p.Digest(), OwnDebian: ownArchives(sources, last.OwnDebian),
		Files: files.written, Debian: p.configureApt(ctx, g, sources, last.Debian),
		JavaStore: last.JavaStore, JavaSource: digest(bundle),
	}
	if next.JavaSource != last.JavaSource {
		next.JavaStore = writeJavaStore(ctx, g, bundle, last.JavaStore)
	}
	encoded, _ := json.Marshal(next) // strings always encode
	if g.lost == nil {
		_ = g.write(ctx, asRoot(recordPath), encoded) // without it the work is only repeated
	}
	return g.lost
}
