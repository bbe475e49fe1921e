package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

// Limits on one sandbox's concurrent use of the gateway.
const (
	maxConnections = 1024
	maxHandshakes  = 32
	maxLookups     = 32
	// maxDecompressors counts the xz, zstd and bzip2 files that are being searched for secrets.
	maxDecompressors = 4
	// maxBodies counts the requests whose body is held in memory.
	maxBodies = 4
)

// GateConfig configures a Gate. The gate closes the sockets.
type GateConfig struct {
	Sandbox engine.SandboxID
	// Build is set in place of Sandbox for a build's VM.
	Build   engine.BuildID
	Network workerapi.Network
	// TCP accepts all the guest's connections, and Destination says where one was going.
	TCP         net.Listener
	Destination func(net.Conn) (netip.AddrPort, error)
	DNS         net.PacketConn
	// NamesFile stores the synthetic addresses, since the guest may cache them across a restart of the engine.
	NamesFile string
	Record    func(engine.NetworkDecision)
}

// Gate is the gateway's instance for one sandbox or build VM. It has that VM's sockets, policy and secrets.
type Gate struct {
	gateway *Gateway
	config  GateConfig
	names   *names

	ctx     context.Context
	cancel  context.CancelFunc
	serving sync.WaitGroup

	slots, handshakes, lookups, decompressors, bodies semaphore

	// mu makes checking a connection and registering it atomic, so that a policy change misses none.
	mu          sync.Mutex
	network     workerapi.Network
	policy      *policy.Policy
	secrets     []secret
	connections map[*connection]bool
}

type secret struct {
	workerapi.SecretBinding
	hosts policy.Hosts
}

// Open starts serving a sandbox.
func (g *Gateway) Open(config GateConfig) (*Gate, error) {
	gate := &Gate{
		gateway: g, config: config, connections: map[*connection]bool{},
		slots: make(semaphore, maxConnections), handshakes: make(semaphore, maxHandshakes), lookups: make(semaphore, maxLookups),
		decompressors: make(semaphore, maxDecompressors), bodies: make(semaphore, maxBodies),
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	var err error
	gate.names, err = openNames(config.NamesFile)
	if err := errors.Join(err, gate.Update(config.Network)); err != nil {
		return nil, errors.Join(err, config.TCP.Close(), config.DNS.Close())
	}
	gate.ctx, gate.cancel = context.WithCancel(context.Background())
	gate.serving.Go(gate.acceptConnections)
	gate.serving.Go(gate.answerPackets)
	g.gates[gate] = true
	return gate, nil
}

// Close cuts every connection, and returns when the gate has no more to record.
func (g *Gate) Close() {
	g.gateway.mu.Lock()
	delete(g.gateway.gates, g)
	g.gateway.mu.Unlock()
	g.mu.Lock()
	for c := range g.connections {
		c.abort()
	}
	g.cancel()
	g.mu.Unlock()
	g.config.TCP.Close()
	g.config.DNS.Close()
	g.serving.Wait()
}

// enter makes Close wait for a request, whose goroutine is the HTTP server's. It fails once the gate is closing.
func (g *Gate) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.serving.Add(1)
	return true
}

// Update puts new rules in force, and closes the connections that they revoke, before it returns.
func (g *Gate) Update(network workerapi.Network) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if network.Revision < g.network.Revision {
		return nil
	}
	return g.apply(network)
}

func (g *Gate) recompile() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.apply(g.network)
}

func (g *Gateway) compile(network workerapi.Network) (*policy.Policy, []secret, error) {
	var secrets []secret
	var bound []policy.Hosts
	for _, binding := range network.Secrets {
		hosts, _, err := policy.CompileHosts(binding.Hosts)
		if err != nil {
			return nil, nil, err
		}
		hosts.OnlyInspected = binding.In.Rule
		secrets, bound = append(secrets, secret{SecretBinding: binding, hosts: hosts}), append(bound, hosts)
	}
	compiled, err := policy.Compile(network.Policy, g.Settings().Mirrors, bound...)
	return compiled, secrets, err
}

func (g *Gate) apply(network workerapi.Network) error {
	compiled, secrets, err := g.gateway.compile(network)
	if err != nil {
		return err
	}
	g.network, g.policy, g.secrets = network, compiled, secrets
	for c := range g.connections {
		if verdict := c.stillAllowed(compiled); !verdict.Allowed {
			verdict.Reason = "closed by a change of policy: " + verdict.Reason
			g.record(c.target, verdict, policy.Request{})
			c.abort()
			delete(g.connections, c)
		}
	}
	return nil
}

// locked runs check with the rules in force, which cannot change until it returns.
func locked[T any](g *Gate, check func(*policy.Policy) T) T {
	g.mu.Lock()
	defer g.mu.Unlock()
	return check(g.policy)
}

func (g *Gate) record(target policy.Target, verdict policy.Verdict, request policy.Request) {
	action := engine.NetworkDeny
	if verdict.Allowed {
		action = engine.NetworkAllow
	}
	g.log(action, target, request, verdict.Reason)
}

func (g *Gate) log(action engine.NetworkAction, target policy.Target, request policy.Request, reason string) {
	const longestMethod, longestPath = 32, 512
	g.config.Record(engine.NetworkDecision{
		Time: time.Now().UTC(), Action: action, Host: target.Host.String(), Port: target.Port, Reason: reason,
		Method: clip(request.Method, longestMethod), Path: clip(request.Path, longestPath),
	})
}

func clip(text string, most int) string { return text[:min(len(text), most)] }

// acceptConnections leaves the connections beyond the limit waiting in the kernel's queue.
func (g *Gate) acceptConnections() {
	for g.slots.acquire(g.ctx) {
		conn, err := g.config.TCP.Accept()
		if err != nil {
			g.slots.release()
			retry.Sleep(g.ctx, 100*time.Millisecond) // out of descriptors, or closed
			continue
		}
		g.serving.Go(func() {
			defer g.slots.release()
			g.serve(conn)
		})
	}
}

type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		if ctx.Err() == nil {
			return true
		}
		s.release()
	case <-ctx.Done():
	}
	return false
}

func (s semaphore) release() { <-s }
