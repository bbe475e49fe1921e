package store

import (
	"context"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store/storetest"
)

var quiet = slog.New(slog.DiscardHandler)

func needPostgres(t *testing.T) {
	if !suite.OnPostgres() {
		t.Skip("this runs in the pass on PostgreSQL")
	}
}

func connect(t testing.TB, url string) *Store {
	s, err := OpenPostgres(t.Context(), url, quiet)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func receive[T any](t *testing.T, from <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatalf("never happened: %s", what)
	}
	return value
}

func TestProcessesStartTogetherAndHearEachOther(t *testing.T) {
	needPostgres(t)
	url, stores := suite.NewDatabase(t), make([]*Store, 4)
	for _, err := range race(len(stores), func(i int) (err error) { stores[i], err = OpenPostgres(t.Context(), url, quiet); return err }) {
		check(t, err)
	}
	var signals []<-chan struct{}
	for _, s := range stores {
		defer s.Close()
		work, cancel := s.Subscribe(TopicWork)
		defer cancel()
		signals = append(signals, work)
	}
	created := create(t, stores[0], "box")
	for i, s := range stores {
		receive(t, signals[i], "word of the commit")
		pending, err := s.PendingOperations(t.Context())
		check(t, err)
		equal(t, pending[0].ID, created.ID)
	}
	var durable, relaxed string
	check(t, stores[0].durable.QueryRow(`SHOW synchronous_commit`).Scan(&durable))
	check(t, stores[0].relaxed.QueryRow(`SHOW synchronous_commit`).Scan(&relaxed))
	equal(t, durable+" "+relaxed, "on off")
}

func TestAWrongURLIsNotWaitedFor(t *testing.T) {
	needPostgres(t)
	url := suite.NewDatabase(t)
	for wrong, want := range map[string]engine.Code{
		strings.Replace(url, "test_", "other_", 1):  engine.CodeFailedPrecondition,
		strings.Replace(url, "space@", "other@", 1): engine.CodeFailedPrecondition,
		"postgres://space:hunter2@localhost:port/":  engine.CodeInvalidRequest,
	} {
		_, err := OpenPostgres(t.Context(), wrong, quiet)
		equal(t, engine.CodeOf(err), want)
		equal(t, strings.Contains(err.Error(), "hunter2"), false)
	}
}

// campaign asks for the lead until resign. Its channel says true when a term begins, and false when it ends.
func campaign(t *testing.T, s *Store) (terms <-chan bool, resign func()) {
	ctx, cancel := context.WithCancel(t.Context())
	changes := make(chan bool, 100)
	var leading sync.WaitGroup
	leading.Go(func() { s.Lead(ctx, func(term context.Context) { changes <- true; <-term.Done(); changes <- false }) })
	resign = func() { cancel(); leading.Wait() }
	t.Cleanup(resign)
	return changes, resign
}

func TestTheStoreOutlivesACrashOfTheServer(t *testing.T) {
	needPostgres(t)
	server, ctx := storetest.StartPostgres(t), t.Context()
	url := server.NewDatabase(t)
	s := connect(t, url)
	created := create(t, s, "box")
	terms, _ := campaign(t, s)
	equal(t, receive(t, terms, "the first term"), true)
	signals, cancel := s.Subscribe(TopicPools)
	defer cancel()

	server.Stop()
	_, readErr := s.AnySandbox(ctx, created.Sandbox)
	_, listErr := s.AllPools(ctx)
	_, writeErr := s.CreateSandbox(ctx, engine.NewOperationID(), newSandbox(""))
	_, tokenErr := s.TokenBySecret(ctx, "secret")
	_, openErr := OpenPostgres(ctx, url, quiet)
	for _, err := range []error{readErr, listErr, writeErr, tokenErr, openErr} {
		equal(t, engine.CodeOf(err), engine.CodeServiceUnavailable)
	}
	equal(t, receive(t, terms, "the end of the term"), false)

	check(t, server.Start())
	receive(t, signals, "word that commits may have been missed")
	equal(t, receive(t, terms, "the second term"), true)
	check(t, s.Finish(ctx, created, succeeded(engine.StateRunning)))
	check(t, s.SetPool(ctx, DefaultOrg, base, 1))
	receive(t, signals, "word of a commit")
}

// link forwards connections to a socket. Once cut, it drops all data and closes nothing.
type link struct{ cut atomic.Bool }

func (l *link) serve(t *testing.T, socket string) (port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	context.AfterFunc(t.Context(), func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("unix", socket); err == nil {
				context.AfterFunc(t.Context(), func() { near.Close(); far.Close() })
				go l.forward(near, far)
				go l.forward(far, near)
			}
		}
	}()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}

func (l *link) forward(to io.Writer, from io.Reader) {
	buffer := make([]byte, 4096)
	for n, err := from.Read(buffer); err == nil && !l.cut.Load(); n, err = from.Read(buffer) {
		_, _ = to.Write(buffer[:n])
	}
}

func TestTheLeadPassesOnWhenTheLeaderVanishesOrResigns(t *testing.T) {
	needPostgres(t)
	server := storetest.StartPostgres(t)
	url := server.NewDatabase(t)
	var wire link
	database, _, _ := strings.Cut(url, "?")
	first, _ := campaign(t, connect(t, database+"?sslmode=disable&host=127.0.0.1&port="+wire.serve(t, server.Socket())))
	equal(t, receive(t, first, "the first term"), true)
	second, resign := campaign(t, connect(t, url))
	create(t, connect(t, url), "")
	equal(t, len(second), 0)

	wire.cut.Store(true)
	equal(t, receive(t, first, "the leader steps down"), false)
	equal(t, receive(t, second, "the second term"), true)

	third, _ := campaign(t, connect(t, url))
	resign()
	equal(t, receive(t, third, "the third term"), true)
}
