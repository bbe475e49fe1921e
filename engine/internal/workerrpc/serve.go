package workerrpc

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"math"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/httpserve"
)

func (m method[Request, Reply]) serve(mux *http.ServeMux, handle func(context.Context, Request) (Reply, error)) {
	m.receive(mux, func(ctx context.Context, request Request, _ io.Reader) (Reply, error) { return handle(ctx, request) })
}

// receive is serve for a handler that reads the rest of the request's body.
func (m method[Request, Reply]) receive(mux *http.ServeMux, handle func(context.Context, Request, io.Reader) (Reply, error)) {
	serveLine(mux, string(m), func(w http.ResponseWriter, r *http.Request, request Request, more io.Reader) error {
		reply, err := handle(r.Context(), request, more)
		if err == nil {
			_ = json.NewEncoder(w).Encode(reply) // fails only if the caller has left
		}
		return err
	})
}

// serveAction is serve for a handler with nothing to return.
func serveAction[Request any](mux *http.ServeMux, m method[Request, nothing], act func(context.Context, Request) error) {
	m.serve(mux, func(ctx context.Context, request Request) (nothing, error) { return nothing{}, act(ctx, request) })
}

// serve answers with what open returns. more is the rest of the request's body.
func (s stream[Request]) serve(mux *http.ServeMux, open func(ctx context.Context, request Request, more io.Reader) (io.ReadCloser, error)) {
	serveLine(mux, string(s), func(w http.ResponseWriter, r *http.Request, request Request, more io.Reader) error {
		content, err := open(r.Context(), request, more)
		if err != nil {
			return err
		}
		defer content.Close()
		streamReply(w, func(out io.Writer) error {
			_, err := io.Copy(out, content)
			return err
		})
		return nil
	})
}

// streamReply sends the headers at once, and then what write writes.
// If that fails, it resets the stream, so that the caller cannot mistake the failure for the end.
func streamReply(w http.ResponseWriter, write func(io.Writer) error) {
	out := httpserve.NewStream(w, "application/octet-stream")
	if _, err := out.Write(nil); err != nil || write(out) != nil {
		panic(http.ErrAbortHandler)
	}
}

// maxRequestBytes is large enough for the report of a worker with 100,000 sandboxes.
const maxRequestBytes = 64 << 20

func serveLine[Request any](mux *http.ServeMux, path string, handle func(http.ResponseWriter, *http.Request, Request, io.Reader) error) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var request Request
		limited := &io.LimitedReader{R: r.Body, N: maxRequestBytes}
		body := bufio.NewReader(limited)
		line, err := body.ReadBytes('\n')
		if err != nil && limited.N == 0 {
			err = engine.Errorf(engine.CodeInvalidRequest, "the call to %s is over the limit of %d MiB", path, maxRequestBytes>>20)
		}
		limited.N = math.MaxInt64 // What follows the line is streamed.
		if err == nil {
			err = json.Unmarshal(line, &request)
		}
		if err == nil {
			err = handle(w, r, request, body)
		}
		if err != nil {
			refuse(w, r, err)
		}
	})
}

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil { // the caller has left, or else this process is stopping
		err = engine.Errorf(engine.CodeServiceUnavailable, "a component of the engine is restarting: try again")
	}
	refusal := engine.AsError(err)
	w.WriteHeader(refusal.Code.HTTPStatus())
	_ = json.NewEncoder(w).Encode(refusal) // fails only if the caller has left
}
