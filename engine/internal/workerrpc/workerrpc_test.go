package workerrpc

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/mtls"
	"example.com/space/engine/internal/workerapi"
)

// newAuthority returns a way to make identities that trust each other.
func newAuthority(t *testing.T) func(mtls.Role) mtls.Identity {
	identify := newDatedAuthority(t)
	return func(role mtls.Role) mtls.Identity { return identify(role, time.Hour) }
}

// newDatedAuthority's identities last as long as it is told.
func newDatedAuthority(t *testing.T) func(mtls.Role, time.Duration) mtls.Identity {
	issue := func(template *x509.Certificate, parent *tls.Certificate) tls.Certificate {
		key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if parent == nil {
			parent = &tls.Certificate{Leaf: template, PrivateKey: key}
		}
		der, signErr := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
		leaf, parseErr := x509.ParseCertificate(der)
		if err := errors.Join(keyErr, signErr, parseErr); err != nil {
			t.Fatal(err)
		}
		return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
	}
	ca := issue(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}, nil)
	pool := x509.NewCertPool()
	pool.AddCert(ca.Leaf)
	return func(role mtls.Role, life time.Duration) mtls.Identity {
		return mtls.Identity{CA: pool, Certificate: issue(&x509.Certificate{DNSNames: []string{role.DNSName()}, NotAfter: time.Now().Add(life)}, &ca)}
	}
}

// scriptedWorker has one process, whose events end with end, and an agent that echoes.
type scriptedWorker struct {
	workerapi.Worker
	events []engine.Event
	end    error
}

func (w *scriptedWorker) Inspect(_ context.Context, id engine.SandboxID) (workerapi.SandboxReport, error) {
	return workerapi.SandboxReport{}, engine.Errorf(engine.CodeNotFound, "no %s", id)
}

func (w *scriptedWorker) Attach(context.Context, workerapi.AttachRequest) (workerapi.Output, error) {
	return w, nil
}

func (*scriptedWorker) Pause(_ context.Context, step workerapi.Step) error {
	return workerapi.ErrActive.For(step.ID)
}

func (w *scriptedWorker) Close() error { return nil }

func (w *scriptedWorker) Next() (event engine.Event, err error) {
	if len(w.events) == 0 {
		return event, w.end
	}
	event, w.events = w.events[0], w.events[1:]
	return event, nil
}

func (w *scriptedWorker) DialGuest(context.Context, engine.SandboxID) (io.ReadWriteCloser, error) {
	ours, agent := net.Pipe()
	go io.Copy(agent, agent) //nolint:errcheck // ends with the pipe
	return ours, nil
}

func serveWorker(t *testing.T, identity mtls.Identity, worker workerapi.Worker) string {
	return serveHandler(t, identity, WorkerHandler("one", worker, nil))
}

func serveHandler(t *testing.T, identity mtls.Identity, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.TLS, server.Config.HTTP2 = true, WorkerTLS(identity), HTTP2()
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func connect(t *testing.T, worker workerapi.Worker) Worker {
	identify := newAuthority(t)
	return NewWorkers(identify(mtls.API)).At("one", serveWorker(t, identify(mtls.Worker), worker))
}

func TestARefusalSurvivesTheTrip(t *testing.T) {
	err := connect(t, &scriptedWorker{}).Pause(t.Context(), workerapi.Step{ID: "sandbox"})
	if !workerapi.ErrActive.In(err) || workerapi.ErrAsleep.In(err) {
		t.Errorf("got %#v", err)
	}
}

func TestAHaltedWorkerTakesOnlyAnotherHalt(t *testing.T) {
	identify, halts := newAuthority(t), make(chan engine.Shutdown, 1)
	halted := HaltedHandler("one", func(_ context.Context, request engine.Shutdown) error { halts <- request; return nil })
	worker := NewWorkers(identify(mtls.API)).At("one", serveHandler(t, identify(mtls.Worker), halted))
	if err := worker.Halt(t.Context(), engine.Shutdown{Purge: true}); err != nil || !(<-halts).Purge {
		t.Errorf("the purge did not arrive: %v", err)
	}
	if err := worker.Start(t.Context(), workerapi.SandboxSpec{}); engine.CodeOf(err) != engine.CodeServiceUnavailable {
		t.Errorf("a start gave %v", err)
	}
}

func TestOnlyTheRightRolesMeet(t *testing.T) {
	identify := newAuthority(t)
	worker, impostor := serveWorker(t, identify(mtls.Worker), &scriptedWorker{}), serveWorker(t, identify(mtls.DataPlane), &scriptedWorker{})
	stranger := newAuthority(t)(mtls.API)
	stranger.CA = identify(mtls.API).CA
	for name, test := range map[string]struct {
		client Worker
		want   engine.Code
	}{
		"the API":                   {NewWorkers(identify(mtls.API)).At("one", worker), engine.CodeNotFound},
		"another worker":            {NewWorkers(identify(mtls.Worker)).At("one", worker), engine.CodeServiceUnavailable},
		"another engine's API":      {NewWorkers(stranger).At("one", worker), engine.CodeServiceUnavailable},
		"a server in another role":  {NewWorkers(identify(mtls.API)).At("one", impostor), engine.CodeServiceUnavailable},
		"an address that has moved": {NewWorkers(identify(mtls.API)).At("two", worker), engine.CodeServiceUnavailable},
	} {
		if _, err := test.client.Inspect(t.Context(), "sbx"); engine.CodeOf(err) != test.want {
			t.Errorf("%s: got %v, want %s", name, err, test.want)
		}
	}
}

func TestEventsArriveWholeAndABreakIsNoEnd(t *testing.T) {
	events := []engine.Event{
		{Type: engine.EventProcessStarted, PID: 7},
		{Type: engine.EventStdout, Seq: 1, Data: bytes.Repeat([]byte("\n\x00\xff{"), 60_000)},
		{Type: engine.EventProcessExited, ExitCode: new(0), Status: engine.ExitExited},
	}
	for _, end := range []error{io.EOF, errors.New("the disk broke")} {
		output, err := connect(t, &scriptedWorker{events: events, end: end}).Attach(t.Context(), workerapi.AttachRequest{})
		var got []engine.Event
		for err == nil {
			var event engine.Event
			if event, err = output.Next(); err == nil {
				got = append(got, event)
			}
		}
		if errors.Is(end, io.EOF) && (!errors.Is(err, io.EOF) || !reflect.DeepEqual(got, events)) {
			t.Errorf("got %d events, then %v", len(got), err)
		}
		if !errors.Is(end, io.EOF) && engine.CodeOf(err) != engine.CodeServiceUnavailable {
			t.Errorf("a broken stream ended with %v", err)
		}
	}
}

// During an upgrade, a worker may not have a method yet, or may have dropped it.
func TestAMissingMethodIsRetryable(t *testing.T) {
	worker := connect(t, &scriptedWorker{})
	_, err := stream[workerapi.AttachRequest]("/v1/attach").open(t.Context(), worker.peer, workerapi.AttachRequest{}, nil)
	if !engine.CodeOf(err).Retryable() {
		t.Errorf("got %v", err)
	}
}

func TestAGuestConnectionOutlivesItsDial(t *testing.T) {
	dialing, cancel := context.WithCancel(t.Context())
	conn, err := connect(t, &scriptedWorker{}).DialGuest(dialing, "sbx")
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, size := range []int{1, 5 << 20} {
		sent, echoed := bytes.Repeat([]byte{byte(size)}, size), make([]byte, size)
		go conn.Write(sent) //nolint:errcheck // the read reports it
		if _, err := io.ReadFull(conn, echoed); err != nil || !bytes.Equal(sent, echoed) {
			t.Fatalf("%d bytes did not come back: %v", size, err)
		}
	}
}
