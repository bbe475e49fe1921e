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

// memory is what earlier surveys found, by question. Losing it only costs time, so its errors are dropped.
type memory struct {
	path string
	read []byte

	mu    sync.Mutex
	facts map[string]fact
}

type fact struct {
	Mirrors []engine.Mirror `json:"mirrors,omitempty"`
	// Stamp is that of a tool's sources when it was Asked.
	Stamp string    `json:"stamp,omitempty"`
	Asked time.Time `json:"asked,omitzero"`
	// Failed is when the question last went unanswered.
	Failed time.Time `json:"failed,omitzero"`
}

func openMemory(cacheDir string) *memory {
	m := &memory{path: filepath.Join(cacheDir, "mirrors.json")}
	m.read, _ = os.ReadFile(m.path)
	if json.Unmarshal(m.read, &m.facts) != nil || m.facts == nil {
		m.facts = map[string]fact{}
	}
	return m
}

func (m *memory) recall(question string) (fact, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, known := m.facts[question]
	return found, known
}

func (m *memory) keep(question string, found fact) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.facts[question] = found
}

func (m *memory) save(user home.User) {
	if data, err := json.Marshal(m.facts); err == nil && !bytes.Equal(data, m.read) {
		_ = user.WriteFile(m.path, bytes.NewReader(data), 0o600)
	}
}
