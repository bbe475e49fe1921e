// Package store keeps the engine's state: what should exist, and the operations that lead there.
//
// All SQL here runs unchanged on SQLite and PostgreSQL. What is specific to one is in the files named after it.
package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// writeTimeout bounds a transaction, which its caller's context does not.
const writeTimeout = time.Minute

// Store is safe for concurrent use.
type Store struct {
	// BeforeWrite, if set before the first write, is called ahead of each transaction on SQLite.
	BeforeWrite func()

	reader *sql.DB
	// durable syncs each commit. relaxed does not, and is for what can be lost in a power cut.
	durable, relaxed *sql.DB
	bus              bus
	// writers queues transactions in order of arrival, where SQLite alone would sleep and retry. It is nil on PostgreSQL.
	writers chan struct{}
	// postgres is nil on SQLite.
	postgres *postgres
}

// Close releases the database.
func (s *Store) Close() error {
	if s.postgres != nil {
		s.postgres.close()
	}
	return errors.Join(s.reader.Close(), s.relaxed.Close(), s.durable.Close())
}

// transaction is a write in progress. It runs to its end even if its caller leaves.
type transaction struct {
	ctx     context.Context
	tx      *sql.Tx
	now     micros
	changed []Topic
}

// write runs change in a transaction on db, and announces what it changed.
// On PostgreSQL others run beside it: change must lock a row before it relies on what it has read.
func (s *Store) write(ctx context.Context, db *sql.DB, change func(*transaction) error) error {
	if s.postgres != nil {
		return s.explain(ctx, transact(ctx, db, change, (*transaction).notify))
	}
	select {
	case s.writers <- struct{}{}:
		defer func() { <-s.writers }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.BeforeWrite != nil {
		s.BeforeWrite()
	}
	var changed []Topic
	if err := transact(ctx, db, change, func(t *transaction) error { changed = t.changed; return nil }); err != nil {
		return err
	}
	s.bus.publish(changed...)
	return nil
}

func transact(ctx context.Context, db *sql.DB, steps ...func(*transaction) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit, and adds nothing to an earlier error.
	t := &transaction{ctx: ctx, tx: tx, now: now()}
	for _, step := range steps {
		if err := step(t); err != nil {
			return err
		}
	}
	return tx.Commit()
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

// collect reads all rows of a query within a transaction.
func collect[T any](t *transaction, scan func(scanner) (T, error), query string, args ...any) ([]T, error) {
	rows, err := t.tx.QueryContext(t.ctx, query, args...)
	if err != nil {
		return nil, err
	}
	return scanAll(rows, scan)
}

func scanOne[T any](row scanner) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

type scanner interface{ Scan(into ...any) error }

type scanFunc func(into ...any) error

func (f scanFunc) Scan(into ...any) error { return f(into...) }

// row reads one row, outside a transaction.
func (s *Store) row(ctx context.Context, query string, args ...any) scanner {
	return scanFunc(func(into ...any) error {
		return s.explain(ctx, s.reader.QueryRowContext(ctx, query, args...).Scan(into...))
	})
}

// list reads all rows of a query. The result is never nil.
func list[T any](ctx context.Context, s *Store, scan func(scanner) (T, error), query string, args ...any) ([]T, error) {
	rows, err := s.reader.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	items, err := scanAll(rows, scan)
	return items, s.explain(ctx, err)
}

func scanAll[T any](rows *sql.Rows, scan func(scanner) (T, error)) ([]T, error) {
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

// mustAffect runs a statement, and returns missing if that changes no row.
func (t *transaction) mustAffect(missing error, query string, args ...any) error {
	changed, err := t.affect(query, args...)
	if err == nil && changed == 0 {
		return missing
	}
	return err
}

// ifNoRows replaces the error of a query that found no row.
func ifNoRows(err, missing error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return missing
	}
	return err
}

// statement is the change that one statement makes.
func statement(query string, args ...any) Effect {
	return func(t *transaction) error { return t.exec(query, args...) }
}
