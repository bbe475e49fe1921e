// Package home is the folder that holds one installation. This file names everything in it:
//
//	HOME/                 the user's, closed to others; locked while up or down runs
//	  space-home.json     the Record, which is also what makes the folder a home
//	  engine.log          what spaced writes to stderr
//	  kubeconfig          in Kind mode, while there is a cluster
//	  host-network.json   in Kind mode: what the engine was last told of the host's network
//	  kubernetes.json     in Kubernetes mode: the cluster, and the engine's settings
//	  engine/             root's, and spaced's data folder, so that a purge through the API removes all that is root's
//	    bin/spaced        the copy that runs
//	    runtime/          the VMM, the guest kernel and the agent
//	    settings.json     the VMM that the runtime is for
//	    restart-needed    present while the running spaced is older than these files
//	    admin-token       read by spaced
//	    service-key       by which the systemd unit knows this folder, if there is one
//	    endpoints.json    written by spaced once it serves
//	    ...               spaced's own: its lock, store, templates and disks
//	    kind/             in Kind mode, in place of the above, all that outlives a cluster
//	      keys.json       the components' certificates and secrets; the user's, so that up can deploy without root
//	      postgres/       the database
//	      blobs/          templates, shared by all nodes
//	      nodes/ROLE/     one worker's pool of disks
package home

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

const (
	recordName   = "space-home.json"
	stagedSuffix = ".new"
)

// Home is the folder of an installation, which may not exist yet.
type Home struct {
	// Dir is absolute and free of symbolic links, so that one home has one name.
	Dir string
}

// RecordFile holds the Record.
func (h Home) RecordFile() string { return filepath.Join(h.Dir, recordName) }

// EngineLog is readable by the user.
func (h Home) EngineLog() string { return filepath.Join(h.Dir, "engine.log") }

// EngineDir is writable by root alone.
func (h Home) EngineDir() string { return filepath.Join(h.Dir, "engine") }

// Spaced is the copy of the engine that runs.
func (h Home) Spaced() string { return filepath.Join(h.EngineDir(), "bin", "spaced") }

// RuntimeDir holds what sandboxes run on.
func (h Home) RuntimeDir() string { return filepath.Join(h.EngineDir(), "runtime") }

// SettingsFile says which VMM RuntimeDir is for.
func (h Home) SettingsFile() string { return filepath.Join(h.EngineDir(), "settings.json") }

// RestartMarker outlives an upgrade that was interrupted before the engine restarted.
func (h Home) RestartMarker() string { return filepath.Join(h.EngineDir(), "restart-needed") }

// TokenFile is where spaced reads the admin token.
func (h Home) TokenFile() string { return filepath.Join(h.EngineDir(), "admin-token") }

// VaultKeyFile is the key that spaced encrypts secrets with.
func (h Home) VaultKeyFile() string { return filepath.Join(h.EngineDir(), "vault-key") }

// PreviousVaultKeyFile is the key that spaced moves its secrets away from when it starts.
func (h Home) PreviousVaultKeyFile() string {
	return filepath.Join(h.EngineDir(), "previous-vault-key")
}

// EndpointsFile is where spaced writes its addresses.
func (h Home) EndpointsFile() string { return filepath.Join(h.EngineDir(), "endpoints.json") }

// Kubeconfig is the only kubeconfig file that names the home's Kind cluster.
func (h Home) Kubeconfig() string { return filepath.Join(h.Dir, "kubeconfig") }

// HostNetworkFile may hold a proxy's password.
func (h Home) HostNetworkFile() string { return filepath.Join(h.Dir, "host-network.json") }

// KubernetesFile may hold the credentials of a database and a bucket.
func (h Home) KubernetesFile() string { return filepath.Join(h.Dir, "kubernetes.json") }

// KeysFile holds the secrets that every cluster of the home is given.
func (h Home) KeysFile() string { return filepath.Join(h.EngineDir(), "kind", "keys.json") }

// PostgresDir is mounted into the control-plane node.
func (h Home) PostgresDir() string { return filepath.Join(h.EngineDir(), "kind", "postgres") }

// SharedBlobsDir is mounted into every node.
func (h Home) SharedBlobsDir() string { return filepath.Join(h.EngineDir(), "kind", "blobs") }

// NodeDir is mounted into one node, such as "worker2".
func (h Home) NodeDir(role string) string { return filepath.Join(h.EngineDir(), "kind", "nodes", role) }

// ServiceKeyFile holds a secret that the home's systemd unit also has.
func (h Home) ServiceKeyFile() string { return filepath.Join(h.EngineDir(), "service-key") }

// ID distinguishes this home from others on the host, in the names of root's files.
func (h Home) ID() string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(h.Dir))) }

// ServiceDir is root's folder for the home's systemd unit.
func (h Home) ServiceDir() string { return filepath.Join("/var/lib/space/services", h.ID()) }

// Anchor is a folder that only root can access. While the unit is active in direct mode, the engine's folder is mounted there
// and the engine runs from there, because the user could rename any folder on its path in the home.
func (h Home) Anchor() Home { return Home{Dir: filepath.Join(h.ServiceDir(), "anchor")} }
