package api

import (
	"context"
	"errors"
	"io"
	"reflect"

	"example.com/space/engine"
	"example.com/space/engine/internal/httpserve"
)

// OperationParam names an operation in the path.
type OperationParam struct {
	OperationID engine.OperationID `path:"operation_id"`
}

type getOperationInput struct {
	OperationParam
	WaitParam
}

func (s *Server) operationRoutes() {
	const path = "/v1/operations/{operation_id}"
	route(s, get("getOperation", path, "Get an operation, also after its sandbox is gone"),
		func(c *call, in *getOperationInput) (engine.Operation, error) {
			return s.Operations.Get(c, c.Caller, in.OperationID, in.limit)
		})
	stream(s, streamed(get("streamOperationEvents", path+"/events", "Follow an operation to its end"), httpserve.EventStreamType,
		schemaOf[engine.Operation](s.schemas()), `An event named "operation" at each change.`), s.streamOperation)
}

func (s *Server) streamOperation(c *call, in *OperationParam) error {
	ref, err := s.Operations.Find(c, c.Caller, in.OperationID)
	if err != nil {
		return err
	}
	out := startStream(c.w, httpserve.EventStreamType)
	var sent engine.Operation
	send := func(latest engine.Operation) error {
		if reflect.DeepEqual(latest, sent) {
			return nil
		}
		sent = latest
		return writeEvent(out, "operation", "", latest)
	}
	for {
		err := s.Operations.Watch(c, c.Caller, ref, keepAliveInterval, send)
		if !errors.Is(err, context.DeadlineExceeded) || c.Err() != nil {
			return endStream(err)
		}
		if _, err := io.WriteString(out, httpserve.KeepAliveComment); err != nil {
			return endStream(err)
		}
	}
}
