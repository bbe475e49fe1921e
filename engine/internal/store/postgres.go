package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"golang.org/x/time/rate"

	"example.com/space/engine/internal/service/problem"
)

const (
	// With its listener and a leader's lock, a process holds at most 13 connections. PostgreSQL allows 100 by default.
	durableConnections = 8
	relaxedConnections = 3

	connectTimeout = 5 * time.Second
	// vanishedAfter is how long either end waits for a peer that acknowledges nothing. A deleted pod sends no reset.
	vanishedAfter  = 8 * time.Second
	probeInterval  = 2 * time.Second
	reconnectDelay = 200 * time.Millisecond
)

// advisoryLock is a lock that PostgreSQL holds for a connection until it closes, or for a transaction.
type advisoryLock int64

const (
	migrationLock advisoryLock = 0x7370616365_01 + iota
	leaderLock
	// releasesLock is held exclusively to change releases and tags, and shared to add a reference to a release.
	releasesLock
	// blobsLock is held exclusively to delete a blob, and shared to begin what may write one. It is taken after releasesLock.
	blobsLock
	resealLock
)

// postgres is what a Store on PostgreSQL has beyond its pools.
type postgres struct {
	config *pgx.ConnConfig
	log    *slog.Logger
	// complaints keeps an outage from flooding the log.
	complaints rate.Sometimes

	stopListening context.CancelFunc
	listening     sync.WaitGroup
}

// OpenPostgres connects to the database at url, and migrates it. Any number of processes may use it at once.
// Here and in every later call, a server that cannot be reached is CodeServiceUnavailable.
func OpenPostgres(ctx context.Context, url string, log *slog.Logger) (*Store, error) {
	config, err := postgresConfig(url)
	if err != nil {
		return nil, problem.BadDatabaseURL(err)
	}
	p := &postgres{config: config, log: log, complaints: rate.Sometimes{Interval: 10 * time.Second}}
	durable := p.pool(durableConnections, nil)
	s := &Store{reader: durable, durable: durable, relaxed: p.pool(relaxedConnections, settings{"synchronous_commit": "off"}), postgres: p}
	if err := p.start(ctx, s); err != nil {
		return nil, errors.Join(explainOpen(err), s.Close())
	}
	return s, nil
}

func (p *postgres) start(ctx context.Context, s *Store) error {
	lock, err := p.acquire(ctx, migrationLock, nil)
	if err != nil {
		return err
	}
	defer hangUp(lock)
	if err := migrate(ctx, goose.DialectPostgres, s.durable); err != nil {
		return err
	}
	listener, err := p.listen(ctx)
	if err != nil {
		return err
	}
	ctx, p.stopListening = context.WithCancel(context.WithoutCancel(ctx))
	p.listening.Go(func() { s.relay(ctx, listener) })
	return nil
}

func explainOpen(err error) error {
	const badLogin, noDatabase = "28", "3D"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok &&
		(strings.HasPrefix(refusal.Code, badLogin) || strings.HasPrefix(refusal.Code, noDatabase)) {
		return problem.DatabaseRefuses(refusal.Message)
	}
	if isOutage(err) {
		return problem.DatabaseUnreachable(err)
	}
	return fmt.Errorf("open the database: %w", err)
}

// settings are PostgreSQL's, for one connection.
type settings map[string]string

func milliseconds(d time.Duration) string { return fmt.Sprint(d.Milliseconds(), "ms") }

func postgresConfig(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.DialFunc = (&net.Dialer{
		Timeout: config.ConnectTimeout, Control: limitUnacknowledged,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: probeInterval, Interval: probeInterval,
			Count: int(vanishedAfter / probeInterval)},
	}).DialContext
	maps.Copy(config.RuntimeParams, settings{
		// The transactions here order themselves with row locks, and then read what was committed meanwhile.
		"default_transaction_isolation": "read committed",
		// A client that has vanished must not keep its locks.
		"idle_in_transaction_session_timeout": milliseconds(writeTimeout),
		"tcp_keepalives_idle":                 milliseconds(probeInterval),
		"tcp_keepalives_interval":             milliseconds(probeInterval),
		"tcp_user_timeout":                    milliseconds(vanishedAfter),
	})
	return config, nil
}

func (p *postgres) configWith(extra settings) *pgx.ConnConfig {
	config := p.config.Copy()
	maps.Copy(config.RuntimeParams, extra)
	return config
}

func (p *postgres) pool(connections int, extra settings) *sql.DB {
	db := stdlib.OpenDB(*p.configWith(extra))
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// connect makes a connection outside the pools, and runs its first statement.
func (p *postgres) connect(ctx context.Context, extra settings, statement string) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, p.configWith(extra))
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, statement); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

// acquire waits for a lock, and returns the connection that holds it.
func (p *postgres) acquire(ctx context.Context, lock advisoryLock, extra settings) (*pgx.Conn, error) {
	return p.connect(ctx, extra, fmt.Sprintf(`SELECT pg_advisory_lock(%d)`, lock))
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // The socket is closed in any case.
}

func (p *postgres) close() {
	if p.stopListening != nil {
		p.stopListening()
	}
	p.listening.Wait()
}

// transientStates has the prefixes of the SQLSTATEs of temporary failures: a lost connection, a deadlock, a lack of
// resources, a server that is stopping or starting, one that has become a standby, and a transaction that timed out.
var transientStates = []string{"08", "40", "53", "57", "25006", "25P03"}

func isOutage(err error) bool {
	if _, failed := errors.AsType[*pgconn.ConnectError](err); failed {
		return true
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.ContainsFunc(transientStates, func(start string) bool { return strings.HasPrefix(refusal.Code, start) })
	}
	_, fromNetwork := errors.AsType[net.Error](err)
	return fromNetwork || slices.ContainsFunc(
		[]error{io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, sql.ErrConnDone, sql.ErrTxDone, pgconn.ErrConnClosed},
		func(broken error) bool { return errors.Is(err, broken) })
}

// explain makes an outage retryable. Its cause goes to the log alone, since it names hosts that are not the caller's business.
func (s *Store) explain(ctx context.Context, err error) error {
	switch {
	case s.postgres == nil || !isOutage(err):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	}
	s.postgres.complaints.Do(func() { s.postgres.log.Warn("the database does not answer", "error", err) })
	return problem.DatabaseOutage()
}
