package ports

import (
	"cmp"
	"context"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

const (
	pollInterval = time.Second
	// mostAutomatic bounds the local ports and the notices that a guest can cause, also by closing and opening ports.
	mostAutomatic = 64
	// lingering keeps a port while its server restarts.
	lingering = 10 * time.Second
)

// automatic forwards the ports that a sandbox listens on.
type automatic struct {
	registry Registry
	api      *client.Client
	record   record
	tell     func(string)
	open     map[engine.Port]*forwarded
	// told has each port that was announced, with its local port.
	told map[engine.Port]engine.Port
}

type forwarded struct {
	Listener
	lastSeen time.Time
}

// ForwardListening forwards each port that the sandbox listens on, until ctx ends, and tells the user. It never wakes the
// sandbox. If several shells are attached, one does so at a time.
func (s Registry) ForwardListening(ctx context.Context, api *client.Client, sandbox engine.SandboxID, tell func(string)) {
	a := automatic{
		registry: s, api: api, tell: tell, open: map[engine.Port]*forwarded{}, told: map[engine.Port]engine.Port{},
		record: record{Engine: s.Engine, Sandbox: sandbox, dir: filepath.Join(s.Dir, string(sandbox))},
	}
	var lock *os.File
	for retry.Sleep(ctx, pollInterval) {
		listening, err := api.ListeningPorts(ctx, sandbox)
		if err != nil || len(listening)+len(a.open) == 0 {
			continue
		}
		if lock == nil && os.MkdirAll(a.record.dir, 0o700) == nil {
			lock, _ = a.record.lock()
		}
		if lock != nil {
			a.update(ctx, listening)
		}
	}
	for _, port := range a.open {
		port.Close()
	}
	if lock != nil {
		_, _ = os.RemoveAll(a.record.dir), lock.Close() // or else Resume deletes it
	}
}

func (a *automatic) update(ctx context.Context, listening []engine.Port) {
	published := a.registry.Published(a.record.Sandbox)
	for _, port := range listening {
		_, known := a.told[port]
		if open := a.open[port]; open != nil {
			open.lastSeen = time.Now()
		} else if !slices.ContainsFunc(published, func(m Mapping) bool { return m.Remote == port }) && (known || len(a.told) < mostAutomatic) {
			a.forward(ctx, port)
		}
	}
	var mappings []Mapping
	for _, port := range slices.Sorted(maps.Keys(a.open)) {
		if open := a.open[port]; time.Since(open.lastSeen) > lingering {
			open.Close()
			delete(a.open, port)
		} else {
			mappings = append(mappings, open.Mapping)
		}
	}
	if !slices.Equal(mappings, a.record.Mappings) {
		a.record.Mappings = mappings
		_ = a.record.save() // it only serves lists
	}
}

func (a *automatic) forward(ctx context.Context, port engine.Port) {
	listener, err := Mapping{Local: cmp.Or(a.told[port], port), Remote: port}.ListenAnywhere()
	if err != nil {
		return // out of file descriptors, so the next poll tries again
	}
	a.open[port] = &forwarded{listener, time.Now()}
	dial := func(ctx context.Context, port engine.Port) (net.Conn, error) {
		return a.api.DialPort(ctx, a.record.Sandbox, port)
	}
	go func() { _ = Forwarder{Dial: dial}.Serve(ctx, Listeners{listener}) }() // the shell reports a sandbox that is gone
	if a.told[port] != listener.Local {
		a.told[port] = listener.Local
		a.tell(listener.Announcement())
	}
}
