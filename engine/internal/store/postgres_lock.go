package store

import "fmt"

// share holds a lock until the transaction ends, beside others that share it. SQLite's writers already take turns.
func (s *Store) share(t *transaction, lock advisoryLock) error {
	if s.postgres == nil {
		return nil
	}
	return t.exec(fmt.Sprintf(`SELECT pg_advisory_xact_lock_shared(%d)`, lock))
}

// exclude is share, but holds the lock alone.
func (s *Store) exclude(t *transaction, lock advisoryLock) error {
	if s.postgres == nil {
		return nil
	}
	return t.exec(fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d)`, lock))
}
