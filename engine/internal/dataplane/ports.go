package dataplane

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/portwire"
)

// portGrant is an admitted request's right to one port.
type portGrant struct {
	sandbox engine.SandboxID
	port    engine.Port
	token   string
}

func (s *Server) admitPort(r *http.Request) (portGrant, error) {
	token := r.Header.Get(portTokenParam.name)
	if token == "" {
		token = httpserve.BearerToken(r)
	}
	if token == "" {
		return portGrant{}, engine.Errorf(engine.CodeUnauthorized,
			"the request has no token: send the session's token as `Authorization: Bearer TOKEN` or `%s: TOKEN`", portTokenParam.name)
	}
	session := r.PathValue(sessionParam.name)
	rest, isPort := strings.CutPrefix(session, engine.PortSessionIDPrefix)
	number, _, _ := strings.Cut(rest, "_")
	port, err := engine.ParsePort(number)
	if !isPort || err != nil {
		return portGrant{}, engine.Errorf(engine.CodeInvalidRequest,
			"%.80q is not a port session's id: get one from POST /v1/sandboxes/{sandbox_id}/port-sessions", session)
	}
	grant, err := s.tokens.Verify(engine.SessionID(session), token, time.Now())
	return portGrant{sandbox: grant.Sandbox, port: port, token: token}, err
}

// connect returns a connection that lasts until ctx ends.
func (s *Server) connect(ctx context.Context, grant portGrant) (*guestapi.PortStream, error) {
	if err := s.ports.Hold(ctx, grant.sandbox); err != nil {
		return nil, err
	}
	route, err := s.route(ctx, grant.sandbox)
	if err != nil {
		return nil, err
	}
	return guestOf(route, grant.sandbox).Connect(ctx, grant.port)
}

// tunnel connects before it upgrades, so that a closed port is an HTTP error.
func (s *Server) tunnel(w http.ResponseWriter, r *http.Request) error {
	grant, err := s.admitPort(r)
	if err != nil {
		return err
	}
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return engine.Errorf(engine.CodeInvalidRequest, "this route is a WebSocket: for plain HTTP, use the session's url")
	}
	service, err := s.connect(r.Context(), grant)
	if err != nil {
		return err
	}
	defer service.Close()
	// Any origin may connect: a browser adds no token by itself.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil // Accept has answered.
	}
	client := portwire.NewSocket(r.Context(), conn)
	go func() {
		if _, err := io.Copy(service, client); err == nil && service.CloseWrite() == nil {
			_ = client.Wait()
			select { // The last bytes of a client that has left may still be on their way.
			case <-r.Context().Done():
			case <-time.After(portwire.Linger):
			}
		}
		_ = service.Close()
	}()
	if err := sendOutput(client, service); err != nil {
		_ = service.Close()
		_ = conn.Close(websocket.StatusBadGateway, "the connection to the sandbox's port was reset")
		return nil
	}
	return client.Close()
}

// sendOutput returns once both directions have ended.
func sendOutput(client, service portwire.Stream) error {
	if _, err := io.Copy(client, service); err != nil {
		return err
	}
	_ = client.CloseWrite() // A client that has left does not hear it, but its input still counts.
	return service.Wait()
}
