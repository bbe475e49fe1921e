// Package network is the screen of a sandbox's policy, and of what the gateway decides about its connections.
package network

import (
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/netpolicy"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// reactionTime is how long a host must have been selected, while the cursor follows the log, before a key allows it
// without confirmation. Otherwise a guest could move another host under the cursor just before the key press.
const reactionTime = 500 * time.Millisecond

// source is what a stream was opened for.
type source struct {
	sandbox    engine.SandboxID
	connection int
}

// Screen implements ui.Screen.
type Screen struct {
	ui.Table[entry]
	env   *ui.Env
	shown context.Context

	source  source
	hangUp  context.CancelFunc
	moved   bool // off the newest row, by the user
	policy  *engine.NetworkPolicy
	broken  error
	history history
	slipped time.Time // when the cursor last went to another host by itself
}

// New returns the screen.
func New(env *ui.Env) *Screen {
	return &Screen{env: env, hangUp: func() {}, Table: newTable()}
}

// Show implements ui.Screen.
func (s *Screen) Show(ctx context.Context, _ ui.Target) {
	s.shown, s.source.connection = ctx, 0
}

// Refresh follows the selected sandbox.
func (s *Screen) Refresh() {
	sandbox, found := s.env.Selected()
	wanted := source{sandbox.ID, s.env.State.Connections}
	if wanted == s.source {
		return
	}
	s.hangUp()
	if wanted.sandbox != s.source.sandbox {
		s.Table, s.history, s.policy, s.moved = newTable(), history{}, nil, false
	}
	s.source, s.broken = wanted, nil
	if !found {
		return
	}
	ctx, hangUp := context.WithCancel(s.shown)
	s.hangUp = hangUp
	log, seen := &stream{
		api: s.env.Client, sandbox: sandbox.ID, deliver: s.env.PostWhile, decided: s.add,
		connected: func(policy engine.NetworkPolicy) { s.policy, s.broken = &policy, nil },
		broke:     func(err error) { s.broken = err },
	}, s.history.newest
	s.env.Go(func() { log.run(ctx, seen) })
}

func (s *Screen) atNewest() bool {
	selected, found := s.Selected()
	return !found || selected.order == s.Rows()[len(s.Rows())-1].order
}

func (s *Screen) add(decisions []engine.NetworkDecision) {
	before, had := s.Selected()
	s.history.add(decisions)
	s.SetRows(s.history.list())
	if !s.moved {
		s.Move(maxEntries)
	}
	if after, _ := s.Selected(); had && (after.Host != before.Host || after.Port != before.Port) {
		s.slipped = s.env.Now()
	}
}

// Bindings implements ui.Screen.
func (s *Screen) Bindings() []ui.Binding {
	selected, found := s.Selected()
	if !found {
		return s.Table.Bindings()
	}
	own := []ui.Binding{
		ui.Bind("a", "allow", "allow the selected host and port", func() { s.rule(engine.NetworkAllow, selected.Host, selected.Port) }),
		ui.Bind("d", "deny", "deny the selected host and port, and close its connections",
			func() { s.rule(engine.NetworkDeny, selected.Host, selected.Port) }),
	}
	if s.moved {
		own = append(own, ui.Bind("f", "follow", "keep the newest in view", func() { s.Move(maxEntries) }))
	}
	bindings := s.Table.Bindings(own...)
	for i, binding := range bindings {
		bindings[i].Do = func() { binding.Do(); s.moved = !s.atNewest() }
	}
	return bindings
}

func (s *Screen) rule(action engine.NetworkAction, host string, port uint16) {
	destination := describe.Request("", host, port, "")
	what := fmt.Sprintf("%s %.80s", action, destination)
	var denied []engine.Destination
	if s.policy != nil {
		denied = s.policy.Egress.Deny
	}
	change, err := changeFor(action, host, port, denied)
	if err != nil {
		s.env.Fail(what, err)
		return
	}
	sandbox, _ := s.env.Selected()
	apply := func() {
		var policy engine.NetworkPolicy
		s.env.Do(what, func(ctx context.Context, c *client.Client) (err error) {
			policy, err = c.ChangeNetwork(ctx, sandbox.ID, change)
			return err
		}, func() {
			if sandbox.ID == s.source.sandbox {
				s.policy = &policy
			}
			sentences, overruled := netpolicy.Outcome(sandbox.Label(), change, policy)
			if overruled {
				sentences = append(sentences, "`space net set` replaces the policy.")
			}
			s.env.Notify(strings.Join(sentences, " "))
		})
	}
	if action == engine.NetworkAllow && s.env.Now().Sub(s.slipped) < reactionTime {
		s.env.Open(&ui.Confirm{Title: "Allow this host?",
			Text: "The selection has just moved to " + destination + ".", Verb: "allow", Yes: apply})
		return
	}
	apply()
}
