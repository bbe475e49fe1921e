// Package store keeps the engine's state: what should exist, and the operations that lead there.
//
// All SQL here runs unchanged on SQLite and PostgreSQL. What is specific to one is in the file that opens it.
package store

import (
	"context"
	"database/sql"
	"errors"
)

// OrgID names an organization. Every tenant's row carries one.
type OrgID string

// DefaultOrg exists from the first migration.
const DefaultOrg OrgID = "org_default"

// Store is safe for concurrent use.
type Store struct {
	reader *sql.DB
	// durable syncs each commit. relaxed does not, and is for what can be lost in a power cut.
	durable, relaxed *sql.DB
	// writers queues transactions in order of arrival, where SQLite alone would sleep and retry.
	writers chan struct{}
	bus     Bus
}

// Close releases the database.
func (s *Store) Close() error {
	return errors.Join(s.reader.Close(), s.relaxed.Close(), s.durable.Close())
}

// transaction is a write in progress. It runs to its end even if its caller leaves.
type transaction struct {
	ctx     context.Context
	tx      *sql.Tx
	now     micros
	changed []Topic
}

// write runs change in a transaction on db, and then announces what it changed.
func (s *Store) write(ctx context.Context, db *sql.DB, change func(*transaction) error) error {
	select {
	case s.writers <- struct{}{}:
		defer func() { <-s.writers }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx = context.WithoutCancel(ctx)
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit, and adds nothing to an earlier error.
	t := &transaction{ctx: ctx, tx: tx, now: now()}
	if err := change(t); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	for _, topic := range t.changed {
		s.bus.Publish(topic)
	}
	return nil
}

func (t *transaction) announce(topics ...Topic) { t.changed = append(t.changed, topics...) }

func (t *transaction) exec(query string, args ...any) error {
	_, err := t.tx.ExecContext(t.ctx, query, args...)
	return err
}

// affect runs a statement and returns how many rows it changed.
func (t *transaction) affect(query string, args ...any) (int64, error) {
	result, err := t.tx.ExecContext(t.ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (t *transaction) row(query string, args ...any) *sql.Row {
	return t.tx.QueryRowContext(t.ctx, query, args...)
}

type scanner interface{ Scan(into ...any) error }

// list reads all rows of a query. The result is never nil.
func list[T any](ctx context.Context, s *Store, scan func(scanner) (T, error), query string, args ...any) ([]T, error) {
	rows, err := s.reader.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	items := []T{}
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}
