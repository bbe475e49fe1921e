package store

import "fmt"

// share holds a lock in shared mode until the transaction ends. SQLite's writers already take turns.
func (s *Store) share(t *transaction, lock advisoryLock) error {
	if s.postgres == nil {
		return nil
	}
	return t.exec(fmt.Sprintf(`SELECT pg_advisory_xact_lock_shared(%d)`, lock))
}

// exclude holds a lock exclusively until the transaction ends.
func (s *Store) exclude(t *transaction, lock advisoryLock) error {
	if s.postgres == nil {
		return nil
	}
	return t.exec(fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d)`, lock))
}
