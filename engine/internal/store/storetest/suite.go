package storetest

import (
	"fmt"
	"sync"
	"testing"
)

// Suite runs all of a package's tests on SQLite, and then again on PostgreSQL. Its zero value is ready.
type Suite struct {
	onPostgres bool
	start      sync.Once
	server     *Postgres
	err        error
}

// Run is the body of a TestMain.
func (s *Suite) Run(m *testing.M) int {
	if code := m.Run(); code != 0 {
		fmt.Println("The failures above are on SQLite.")
		return code
	}
	s.onPostgres = true
	code := m.Run()
	if code != 0 {
		fmt.Println("The failures above are on PostgreSQL.")
	}
	if s.server != nil {
		s.server.remove()
	}
	return code
}

// OnPostgres reports whether this is the second pass.
func (s *Suite) OnPostgres() bool { return s.onPostgres }

// NewDatabase returns the URL of an empty database on the suite's server, or skips the test if none is installed.
func (s *Suite) NewDatabase(t testing.TB) string {
	t.Helper()
	s.start.Do(func() { s.server, s.err = newPostgres() })
	require(t, s.err)
	return s.server.NewDatabase(t)
}
