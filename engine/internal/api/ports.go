package api

import (
	"fmt"
	"net/http"

	"example.com/space/engine"
)

func (s *Server) portRoutes() {
	route(s, op("createPortSession", http.MethodPost, sandboxPath+"/port-sessions", http.StatusCreated, "Open a session on a sandbox's TCP port"),
		s.createPortSession)
}

type createPortSessionInput struct {
	SandboxParam
	KeyParam
	Body engine.CreatePortSession
}

func (s *Server) createPortSession(c *call, in *createPortSessionInput) (engine.PortSession, error) {
	return once(s, c, in.KeyParam, in.Body, func(seed seed) (engine.PortSession, error) {
		sandbox, _, err := s.running(c, in.SandboxParam)
		if err != nil {
			return engine.PortSession{}, err
		}
		// The token signs the session's id, and so the port in it.
		grant := newGrant(engine.SessionID(fmt.Sprintf("%s%d_%s", engine.PortSessionIDPrefix, in.Body.Port, seed)), sandbox, false)
		return engine.PortSession{
			SessionID: grant.Session, SandboxID: sandbox, Port: in.Body.Port,
			URL: sessionURL(grant.Session, "http/"), TunnelURL: sessionURL(grant.Session, "tunnel"),
			Token: s.Tokens.Sign(grant), ExpiresAt: grant.ExpiresAt,
		}, nil
	})
}
