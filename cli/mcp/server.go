// Package mcp offers sandboxes to a model, as the tools of a Model Context Protocol server.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// Label is on every sandbox that a server makes. Its value tells one server from another.
const Label = "mcp"

const (
	// grace is how long a request to the engine may go on after its caller has left.
	grace = 30 * time.Second
	// guestTimeout bounds a request to a guest that should be quick.
	guestTimeout = 2 * time.Minute
)

// Options is what the operator has decided. No tool call changes any of it.
type Options struct {
	// Connect is called by the tools, so that the server starts without an engine, and can say that there is none.
	Connect func() (*client.Client, error)
	// Advice returns the next step after a failure to reach the engine, as a line to add to its message.
	Advice func(error) string
	// Sandbox is the request for every new sandbox, but for its name and origin.
	Sandbox engine.CreateSandbox
	// Templates are those that the model may choose from. The first is the default.
	Templates                  []string
	MaxSandboxes, MaxSnapshots int
	// MaxOutput bounds the bytes of a command, file or listing in one result.
	MaxOutput int
	// Keep leaves the sandboxes and snapshots when the client goes.
	Keep bool
}

type server struct {
	Options
	stopping  context.Context
	connect   sync.Mutex
	calls     sync.RWMutex // read-locked by each call
	sandboxes *owned[engine.SandboxID]
	snapshots *owned[engine.SnapshotID]
}

// Serve talks to one client until it closes in or ctx ends, and then deletes what the client made.
func Serve(ctx context.Context, in io.Reader, out io.Writer, options Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &server{
		Options:   options,
		stopping:  ctx,
		sandboxes: newOwned[engine.SandboxID]("sandbox", options.MaxSandboxes),
		snapshots: newOwned[engine.SnapshotID]("snapshot", options.MaxSnapshots),
	}
	protocol := sdk.NewServer(&sdk.Implementation{Name: "space", Title: "space sandboxes", Version: engine.Version()},
		&sdk.ServerOptions{Instructions: s.instructions(), Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}})
	s.addSandboxTools(protocol)
	s.addSnapshotTools(protocol)
	s.addCommandTools(protocol)
	s.addFileTools(protocol)

	err := protocol.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(in), Writer: unclosed{out}})
	stop()
	s.calls.Lock() // a call under way may yet make something
	defer s.calls.Unlock()
	if s.Keep {
		return err
	}
	return cmp.Or(s.deleteAll(ctx), err) // what is left behind matters more than why the session ended
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

func (s *server) client() (*client.Client, error) {
	s.connect.Lock()
	defer s.connect.Unlock()
	return s.Connect()
}

func (s *server) deleteAll(ctx context.Context) error {
	sandboxes, snapshots := s.sandboxes.ids(), s.snapshots.ids()
	if len(sandboxes)+len(snapshots) == 0 {
		return nil
	}
	api, err := s.client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	var failures []error
	for _, id := range sandboxes {
		if _, err := api.DeleteSandbox(ctx, id, client.NoWait()); !isGone(err) {
			failures = append(failures, fmt.Errorf("a sandbox is left behind, since %w\nTo delete it: space rm %s", err, id))
		}
	}
	for _, id := range snapshots {
		if err := api.DeleteSnapshot(ctx, id); !isGone(err) {
			failures = append(failures, fmt.Errorf("a snapshot is left behind, since %w\nTo delete it: space snapshot rm %s", err, id))
		}
	}
	return errors.Join(failures...)
}

// isGone reports whether a delete succeeded, or found nothing to delete.
func isGone(err error) bool { return err == nil || engine.CodeOf(err) == engine.CodeNotFound }
