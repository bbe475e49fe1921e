package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

const sqliteReaders = 8

// OpenSQLite opens the database at path, creating or migrating it. Only one process may use it at a time.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	reader, readerErr := sqlitePool(path, sqliteReaders, "query_only(1)")
	durable, durableErr := sqlitePool(path, 1, "journal_mode(WAL)", "synchronous(FULL)")
	relaxed, relaxedErr := sqlitePool(path, 1, "synchronous(NORMAL)")
	if err := errors.Join(readerErr, durableErr, relaxedErr); err != nil {
		return nil, err
	}
	s := &Store{reader: reader, durable: durable, relaxed: relaxed, writers: make(chan struct{}, 1)}
	if err := migrate(ctx, goose.DialectSQLite3, durable); err != nil {
		return nil, errors.Join(fmt.Errorf("open the store %s: %w", path, err), s.Close())
	}
	return s, nil
}

func sqlitePool(path string, connections int, pragmas ...string) (*sql.DB, error) {
	options := url.Values{"_txlock": {"immediate"}, "_pragma": append(pragmas, "busy_timeout(30000)", "foreign_keys(1)")}
	connector, err := sqlite.NewConnector((&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(cachingConnector{connector})
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}
