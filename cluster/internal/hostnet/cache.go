package hostnet

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"time"

	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
)

// cache holds the results of earlier discoveries, by key. Losing it only costs time, so its errors are ignored.
type cache struct {
	path string
	read []byte

	mu      sync.Mutex
	entries map[string]cacheEntry
}

type cacheEntry struct {
	Mirrors []engine.Mirror `json:"mirrors,omitempty"`
	// Stamp is the hash of a tool's configuration sources at the time Asked.
	Stamp string    `json:"stamp,omitempty"`
	Asked time.Time `json:"asked,omitzero"`
	// Failed is when the query last failed.
	Failed time.Time `json:"failed,omitzero"`
}

func openCache(cacheDir string) *cache {
	m := &cache{path: filepath.Join(cacheDir, "mirrors.json")}
	m.read, _ = os.ReadFile(m.path)
	if json.Unmarshal(m.read, &m.entries) != nil || m.entries == nil {
		m.entries = map[string]cacheEntry{}
	}
	return m
}

func (m *cache) get(key string) (cacheEntry, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, known := m.entries[key]
	return found, known
}

func (m *cache) put(key string, found cacheEntry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries[key] = found
}

func (m *cache) save(user home.User) {
	if data, err := json.Marshal(m.entries); err == nil && !bytes.Equal(data, m.read) {
		_ = user.WriteFile(m.path, bytes.NewReader(data), 0o600)
	}
}
