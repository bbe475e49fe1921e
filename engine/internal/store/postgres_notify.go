package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"example.com/space/engine/lib/retry"
)

const (
	notifyChannel = "space"
	// topicsPerNotification keeps a payload within PostgreSQL's 8000 bytes.
	topicsPerNotification = 100
)

// notify tells every process, this one too, what the transaction has changed. PostgreSQL delivers it with the commit.
func (t *transaction) notify() error {
	topics := make([]string, len(t.changed))
	for i, topic := range t.changed {
		topics[i] = string(topic)
	}
	for some := range slices.Chunk(topics, topicsPerNotification) {
		if err := t.exec(`SELECT pg_notify($1, $2)`, notifyChannel, strings.Join(some, " ")); err != nil {
			return err
		}
	}
	return nil
}

func (p *postgres) listen(ctx context.Context) (*pgx.Conn, error) {
	return p.connect(ctx, nil, `LISTEN `+notifyChannel)
}

// relay passes notifications to this process's subscribers until ctx ends.
func (s *Store) relay(ctx context.Context, listener *pgx.Conn) {
	for {
		notification, err := listener.WaitForNotification(ctx)
		if err == nil {
			for topic := range strings.FieldsSeq(notification.Payload) {
				s.bus.publish(Topic(topic))
			}
			continue
		}
		hangUp(listener)
		if ctx.Err() != nil {
			return
		}
		s.postgres.log.Warn("lost the database", "error", err)
		s.dropIdleConnections()
		for err != nil {
			if !retry.Sleep(ctx, reconnectDelay) {
				return
			}
			listener, err = s.postgres.listen(ctx)
		}
		s.postgres.log.Info("the database is back")
		s.bus.publishAll() // Any commit may have been missed.
	}
}

// dropIdleConnections spares requests from finding each of them dead, one timeout after another.
func (s *Store) dropIdleConnections() {
	for _, pool := range []*sql.DB{s.durable, s.relaxed} {
		pool.SetMaxIdleConns(0)
		pool.SetMaxIdleConns(pool.Stats().MaxOpenConnections)
	}
}
