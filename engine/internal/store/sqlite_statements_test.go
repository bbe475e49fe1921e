package store

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

func TestCachedStatementsGiveFreshResults(t *testing.T) {
	db, err := sqlitePool(filepath.Join(t.TempDir(), "test.db"), 1)
	check(t, err)
	defer func() { check(t, db.Close()) }()
	tx, err := db.Begin()
	check(t, err)
	_, err = tx.Exec(`CREATE TABLE numbers (n INTEGER PRIMARY KEY)`)
	check(t, err)
	const insert, from = `INSERT INTO numbers VALUES ($1)`, `SELECT n FROM numbers WHERE n >= $1 ORDER BY n`
	for _, step := range []struct {
		n     int
		fails bool
	}{{1, false}, {1, true}, {2, false}, {3, false}} {
		_, err := tx.Exec(insert, step.n)
		equal(t, err != nil, step.fails)
	}

	// The outer rows stay open while the same query runs again, and while the cache overflows.
	outer, err := tx.Query(from, 1)
	check(t, err)
	numbers, err := scanAll(outer, func(row scanner) (int, error) {
		var last int
		check(t, tx.QueryRow(from, 3).Scan(&last))
		equal(t, last, 3)
		for i := range maxCachedStatements + 1 {
			check(t, tx.QueryRow(fmt.Sprint(`SELECT `, i)).Scan(&last))
			equal(t, last, i)
		}
		return scanOne[int](row)
	})
	check(t, err)
	equal(t, slices.Equal(numbers, []int{1, 2, 3}), true)
	check(t, tx.Commit())
}
