package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

const (
	// briefWait is long enough for a warm create to finish within its request.
	briefWait         = time.Second
	keepAliveInterval = 15 * time.Second
)

func (s *Server) operationRoutes() {
	const path = "/v1/operations/{operation_id}"
	route(s, get("getOperation", path, "Get an operation, also after its sandbox is gone"), s.getOperation)
	events := get("streamOperationEvents", path+"/events", "Follow an operation to its end")
	events.Responses = map[string]*huma.Response{"200": {
		Description: `An event named "operation" at each change.`,
		Content:     map[string]*huma.MediaType{eventStreamType: {Schema: schemaOf[engine.Operation](s.schemas())}},
	}}
	stream(s, events, s.streamOperation)
}

// OperationParams are those of every route that starts an operation.
type OperationParams struct {
	KeyParam
	WaitParam
}

// operate queues an operation once, and waits a little for its end.
func operate[Body any](s *Server, c *call, in OperationParams, body Body, queue func(engine.OperationID) (store.Operation, error)) (engine.OperationRef, error) {
	patience, err := in.patience(briefWait)
	if err != nil {
		return engine.OperationRef{}, err
	}
	return once(s, c, in.KeyParam, body, func(seed seed) (engine.OperationRef, error) {
		id := engine.OperationID(engine.OperationIDPrefix + seed)
		operation, err := queue(id)
		if err != nil && in.Key != "" {
			// The obstacle may be this request's own work, from before a crash or in another process.
			if earlier, lookupErr := s.Store.Operation(c, c.Org, id); lookupErr == nil {
				operation, err = earlier, nil
			}
		}
		if err != nil {
			return engine.OperationRef{}, err
		}
		ref := engine.OperationRef{OperationID: operation.ID, SandboxID: operation.Sandbox}
		if operation = s.await(c, operation, patience); operation.State.Done() {
			ref.Operation = &operation.Operation
		}
		return ref, nil
	})
}

// await returns the latest that is known of an operation when it is done, or when the wait ends for any reason.
func (s *Server) await(c *call, operation store.Operation, patience time.Duration) store.Operation {
	if patience > 0 && !operation.State.Done() {
		_ = s.watchOperation(c, operation, patience, func(latest store.Operation) error { operation = latest; return nil })
	}
	return operation
}

func (s *Server) watchOperation(c *call, operation store.Operation, limit time.Duration, see func(store.Operation) error) error {
	ctx, cancel := context.WithTimeout(c, limit)
	defer cancel()
	return s.Store.Watch(ctx, store.SandboxTopic(operation.Sandbox), func() (bool, error) {
		latest, err := s.Store.Operation(c, c.Org, operation.ID)
		if err != nil {
			return false, err
		}
		return latest.State.Done(), see(latest)
	})
}

// OperationParam names an operation in the path.
type OperationParam struct {
	OperationID string `path:"operation_id"`
}

func (s *Server) operation(c *call, in OperationParam) (store.Operation, error) {
	id, err := engine.ParseOperationID(in.OperationID)
	if err != nil {
		return store.Operation{}, err
	}
	return s.Store.Operation(c, c.Org, id)
}

type getOperationInput struct {
	OperationParam
	WaitParam
}

func (s *Server) getOperation(c *call, in *getOperationInput) (engine.Operation, error) {
	patience, err := in.patience(0)
	if err != nil {
		return engine.Operation{}, err
	}
	operation, err := s.operation(c, in.OperationParam)
	if err != nil {
		return engine.Operation{}, err
	}
	return s.await(c, operation, patience).Operation, nil
}

func (s *Server) streamOperation(c *call, in *OperationParam) error {
	operation, err := s.operation(c, *in)
	if err != nil {
		return err
	}
	out := startStream(c.w, eventStreamType)
	var sent string
	send := func(latest store.Operation) error {
		data, err := json.Marshal(latest.Operation)
		if err == nil && string(data) != sent {
			sent = string(data)
			_, err = fmt.Fprintf(out, "event: operation\ndata: %s\n\n", data)
		}
		return err
	}
	for {
		err := s.watchOperation(c, operation, keepAliveInterval, send)
		if errors.Is(err, context.DeadlineExceeded) && c.Err() == nil {
			_, err = fmt.Fprint(out, ": keep-alive\n\n")
		} else if err == nil {
			return nil
		}
		if err != nil {
			panic(http.ErrAbortHandler) // A clean end would say that the operation is done.
		}
	}
}

// flusher sends each write at once.
type flusher struct{ w http.ResponseWriter }

func startStream(w http.ResponseWriter, contentType string) flusher {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx holds events back until its buffer is full.
	_ = http.NewResponseController(w).Flush() // The first write reports a client that has left.
	return flusher{w}
}

func (f flusher) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}
