package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"strconv"

	"example.com/space/engine"
)

func networkPath(id engine.SandboxID) string { return sandboxPath(id) + "/network" }

// Network returns a sandbox's network policy.
func (c *Client) Network(ctx context.Context, id engine.SandboxID) (engine.NetworkPolicy, error) {
	return fetch[engine.NetworkPolicy](ctx, c, c.api(http.MethodGet, networkPath(id)))
}

// SetNetwork replaces a sandbox's policy, and returns it normalized. On return the policy applies, and the connections that it
// revokes are closed. After engine.CodeServiceUnavailable it may be stored but not yet applied: call again.
func (c *Client) SetNetwork(ctx context.Context, id engine.SandboxID, policy engine.NetworkPolicy) (engine.NetworkPolicy, error) {
	return fetch[engine.NetworkPolicy](ctx, c, c.api(http.MethodPut, networkPath(id)).withJSON(policy))
}

// ChangeNetwork adds rules to a sandbox's policy, with the guarantees of [Client.SetNetwork]. Concurrent changes all apply.
func (c *Client) ChangeNetwork(ctx context.Context, id engine.SandboxID, change engine.ChangeNetwork) (engine.NetworkPolicy, error) {
	return fetch[engine.NetworkPolicy](ctx, c, c.api(http.MethodPost, networkPath(id)+":change").withJSON(change))
}

// NetworkLog yields the gateway's stored decisions about a sandbox's connections, and with follow also new ones.
// An error ends the sequence.
func (c *Client) NetworkLog(ctx context.Context, id engine.SandboxID, follow bool) iter.Seq2[engine.NetworkDecision, error] {
	return func(yield func(engine.NetworkDecision, error) bool) {
		r := c.api(http.MethodGet, networkPath(id)+"/log").with("follow", strconv.FormatBool(follow))
		body, err := c.open(ctx, r)
		if err != nil {
			yield(engine.NetworkDecision{}, err)
			return
		}
		defer body.Close()
		for lines := json.NewDecoder(body); ; {
			var decision engine.NetworkDecision
			switch err := lines.Decode(&decision); {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(engine.NetworkDecision{}, unreachable(ctx, err))
				return
			case !yield(decision, nil):
				return
			}
		}
	}
}

// SetHostNetwork gives the gateway the host's proxy, certificates and mirrors, and returns once every ready worker has them.
// It needs the administrator's token.
func (c *Client) SetHostNetwork(ctx context.Context, host engine.HostNetwork) error {
	return c.do(ctx, c.api(http.MethodPut, "/v1/engine/network").withJSON(host))
}
