package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
)

// maxCachedStatements is above the number of fixed queries. Only searches build their text, and can exceed it.
const maxCachedStatements = 512

// sqliteConn is what database/sql uses of the driver's connection.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.SessionResetter
	driver.Validator
}

type sqliteStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// cachingConnector makes connections that keep their prepared statements, as pgx does for PostgreSQL.
// SQLite takes about as long to compile one of our queries as to run it.
type cachingConnector struct{ driver.Connector }

func (c cachingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn, ok := opened.(sqliteConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("the SQLite driver's %T lacks a method", opened), opened.Close())
	}
	return &cachingConn{sqliteConn: conn, idle: map[string]sqliteStatement{}}, nil
}

// cachingConn has no ExecContext or QueryContext, so database/sql prepares and closes a statement for each query.
// It never calls a connection or its statements concurrently.
type cachingConn struct {
	sqliteConn
	// idle leaves out the statements in use, so a query can run again while its rows are open.
	idle map[string]sqliteStatement
}

func (c *cachingConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	statement, cached := c.idle[query]
	if cached {
		delete(c.idle, query)
		return cachedStatement{statement, c, query}, nil
	}
	prepared, err := c.sqliteConn.PrepareContext(ctx, query)
	if statement, ok := prepared.(sqliteStatement); ok && err == nil {
		return cachedStatement{statement, c, query}, nil
	}
	return prepared, err
}

func (c *cachingConn) Close() error { return errors.Join(c.closeIdle(), c.sqliteConn.Close()) }

func (c *cachingConn) closeIdle() (err error) {
	for _, statement := range c.idle {
		err = errors.Join(err, statement.Close())
	}
	clear(c.idle)
	return err
}

// cachedStatement goes back to its connection's cache when it is closed.
type cachedStatement struct {
	sqliteStatement
	conn  *cachingConn
	query string
}

func (s cachedStatement) Close() (err error) {
	if _, duplicate := s.conn.idle[s.query]; duplicate {
		return s.sqliteStatement.Close()
	}
	if len(s.conn.idle) >= maxCachedStatements {
		err = s.conn.closeIdle()
	}
	s.conn.idle[s.query] = s.sqliteStatement
	return err
}
