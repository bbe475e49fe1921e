package store

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/pki"
)

// Sealer encrypts with a key that is kept outside the database.
type Sealer interface {
	Seal(plain []byte) []byte
	Open(sealed []byte) ([]byte, error)
}

// EgressRevision returns the revision of the gateway's settings, or zero before there are any.
func (s *Store) EgressRevision(ctx context.Context) (workerapi.Revision, error) {
	return scanOne[workerapi.Revision](s.row(ctx, `SELECT COALESCE(MAX(revision), 0) FROM egress`))
}

// Egress returns the gateway's settings. The first call makes the engine's certificate authority.
func (s *Store) Egress(ctx context.Context, key Sealer) (workerapi.Egress, error) {
	const query = `SELECT revision, sealed FROM egress`
	egress, err := scanEgress(s.row(ctx, query), key)
	if !errors.Is(err, sql.ErrNoRows) {
		return egress, err
	}
	ca, err := pki.NewCA("space sandbox gateway")
	if err != nil {
		return egress, err
	}
	egress.CACertificate, egress.CAKey = ca.Certificate, ca.Key
	err = s.write(ctx, s.durable,
		statement(`INSERT INTO egress (id, revision, sealed) VALUES (1, 1, $1) ON CONFLICT DO NOTHING`, sealEgress(egress, key)))
	if err != nil {
		return workerapi.Egress{}, err
	}
	return scanEgress(s.row(ctx, query), key) // Another's authority may have come first.
}

// SetHostNetwork returns the gateway's settings with host in them. Their revision rises only if that changes them.
func (s *Store) SetHostNetwork(ctx context.Context, key Sealer, host engine.HostNetwork) (egress workerapi.Egress, err error) {
	if _, err := s.Egress(ctx, key); err != nil {
		return egress, err
	}
	if len(host.Mirrors) == 0 {
		host.Mirrors = nil // as it reads back
	}
	err = s.write(ctx, s.durable, func(t *transaction) error {
		egress, err = scanEgress(t.row(`UPDATE egress SET id = 1 RETURNING revision, sealed`), key) // The write takes the row's lock.
		if err != nil || reflect.DeepEqual(egress.HostNetwork, host) {
			return err
		}
		egress.HostNetwork = host
		egress.Revision++
		return t.exec(`UPDATE egress SET revision = $1, sealed = $2`, egress.Revision, sealEgress(egress, key))
	})
	return egress, err
}

// OvertakeEgress raises the settings' revision past a worker's, which is ahead of a store that was restored from a backup.
func (s *Store) OvertakeEgress(ctx context.Context, seen workerapi.Revision) error {
	return s.write(ctx, s.durable, statement(`UPDATE egress SET revision = $1 WHERE revision < $2`, seen+1, seen))
}

func sealEgress(egress workerapi.Egress, key Sealer) string {
	plain, _ := json.Marshal(egress) // It has nothing that cannot be encoded.
	return base64.StdEncoding.EncodeToString(key.Seal(plain))
}

func scanEgress(row scanner, key Sealer) (egress workerapi.Egress, err error) {
	var revision workerapi.Revision
	var text string
	if err := row.Scan(&revision, &text); err != nil {
		return egress, err
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		data, err = key.Open(data)
	}
	if err == nil {
		err = json.Unmarshal(data, &egress)
	}
	if err != nil {
		return workerapi.Egress{}, fmt.Errorf("read the gateway's settings: %w", err)
	}
	egress.Revision = revision
	return egress, nil
}
