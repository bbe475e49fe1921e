package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/mtls"
)

// The addresses of an engine's components, each in its own pod.
const (
	apiAddress        = ":7410"
	dataPlaneAddress  = ":7411"
	controllerAddress = ":7412"
	workerPort        = "7413"
	e2bAddress        = ":7415"
	healthAddress     = ":7419"
)

// component is one role of an engine in a cluster.
type component struct {
	log      *slog.Logger
	identity mtls.Identity
	failed   chan error
}

// endpoint is an address with its handler. Without secure it is plain HTTP.
type endpoint struct {
	address string
	handler http.Handler
	secure  func(net.Listener) net.Listener
}

func onlyTLS(config *tls.Config) func(net.Listener) net.Listener {
	return func(plain net.Listener) net.Listener { return tls.NewListener(plain, config) }
}

// newComponent parses flags, to which it adds --tls-dir.
func newComponent(flags *flag.FlagSet, args []string) (*component, error) {
	tlsDir := flags.String("tls-dir", "/etc/space/tls", "")
	if err := parseOnlyFlags(flags, args); err != nil {
		return nil, err
	}
	identity, err := mtls.Load(*tlsDir)
	return &component{log: slog.New(slog.NewTextHandler(os.Stderr, nil)), identity: identity, failed: make(chan error, 2)}, err
}

// serve returns when ctx ends and the last responses are out.
func (c *component) serve(ctx context.Context, endpoints ...endpoint) error {
	ctx, stop := context.WithCancel(ctx)
	var draining sync.WaitGroup
	defer draining.Wait()
	defer stop()
	for _, e := range endpoints {
		l, err := listen(e.address, false)
		if err != nil {
			return err
		}
		if e.secure != nil {
			l.Listener = e.secure(l.Listener)
		}
		l.serve(ctx, e.handler, c.log, c.failed)
		draining.Go(func() {
			<-ctx.Done()
			l.drain()
		})
	}
	c.log.Info("serving", "version", engine.Version(), "address", endpoints[0].address)
	select {
	case err := <-c.failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// health is for probes, which have no certificate.
func health() endpoint {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	return endpoint{address: healthAddress, handler: mux}
}

func requireEnv(name string) (string, error) {
	if value := os.Getenv(name); value != "" {
		return value, nil
	}
	return "", errors.New(name + " is not set: see docs/kubernetes.md")
}

func openBlobs(secret blob.SecretSource) (blob.Store, error) {
	location, err := requireEnv("SPACE_BLOBS")
	if err != nil {
		return nil, err
	}
	blobs, err := blob.Open(location, os.Getenv("SPACE_S3_ENDPOINT"))
	if err != nil {
		return nil, fmt.Errorf("SPACE_BLOBS: %w", err)
	}
	return blob.Encrypted{Store: blobs, Secret: secret}, nil
}
