package store

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"

	"github.com/pressly/goose/v3"

	"example.com/space/engine/internal/service/problem"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Schema is the version of the database that this build writes.
func Schema() int64 {
	files, _ := migrations.ReadDir("migrations") // They are embedded, and numbered from 1.
	return int64(len(files))
}

func migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if found > known {
		return problem.NewerSchema(found, known)
	}
	_, err = provider.Up(ctx)
	return err
}
